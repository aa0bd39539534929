import { readFileSync } from 'node:fs';
import { subtaskTools } from '../src/index.js';
import { browserTest } from './support/browser.js';
import { button, consoleWith, region, sees } from './support/console.js';
import { payment, subtask } from './support/family.js';
import { latch, openRequests } from './support/harness.js';
import { isLong } from './support/long.js';
import { bankWith, paying, script, upTo } from './support/payments.js';
import { talking } from './support/talking.js';

const PHONE = { viewport: { width: 375, height: 740 }, isMobile: true, hasTouch: true };
const tick = (page, number) => page.getByLabel(`Call ${number}`, { exact: true });

async function reviewing(bank, turns, options) {
  const site = await consoleWith({ model: talking({ go: turns }), tools: bank.tools, defaults: { mode: 'direct' } });
  const { id } = await site.client.start('go');
  await openRequests(site.client, id);
  return { ...site, id, page: await site.open(`#/tasks/${id}`, options) };
}

browserTest.each([...(isLong ? [['a desktop', {}]] : []), ['a phone', PHONE]])(
  'on %s, a batch of 5,000 is searched, sorted and ticked, and exactly what is ticked is made',
  async (_, device) => {
    const held = latch();
    const bank = bankWith({ before: ({ amount }) => (amount === 4990 ? held.opened : undefined) });
    const { page, client, id } = await reviewing(bank, [paying(5000)], device);
    await sees(page, 'amount: sum 12,502,500, from 1 to 5,000');
    await button(page, 'amount').click();
    await button(page, 'amount').click();
    await tick(page, 5000).uncheck();
    await sees(page, 'sum 12,497,500, from 1 to 4,999');
    await page.getByLabel('All 5,000 calls that are found').check();
    await page.getByLabel('All 5,000 calls that are found').uncheck();
    await page.getByLabel('Search the calls').fill('I499');
    await page.getByLabel('All 11 calls that are found').check();
    await tick(page, 4995).uncheck();
    await page.reload();
    expect(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)).toBe(true);
    await button(page, 'Approve 10 calls').click();

    await sees(region(page, 'Batch'), '1 of 5,000 calls made, 4,990 left out by a person, 9 to go');
    held.open();
    await client.result(id);
    expect(bank.paid()).toEqual([499, ...upTo(4999, 4990).filter((amount) => amount !== 4995)]);
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download as CSV').click()]);
    expect(readFileSync(await download.path(), 'utf8')).toContain('\r\n4995,pay,left_out,i4995,4995,');
    await page.getByText('Its calls', { exact: true }).click();
    await region(page, 'Batch').getByLabel('Show').selectOption('made');
    await sees(region(page, 'Batch'), '1 to 10 of 10');
  },
);

browserTest(
  'a batch cannot be approved unseen, shows text as text, leaves repeats unticked, and can be reverted',
  async () => {
    const bank = bankWith();
    const odd = script(
      "for (const n of [1, 2]) propose('pay', { invoice: 'i' + n, amount: n }); propose('pay', { invoice: '<b>\\u202e', amount: 3 })",
    );
    const { page } = await reviewing(bank, [paying(2), odd]);
    await page.route('**/batches/**', (request) => request.abort());
    await page.reload();
    await sees(page, 'Its calls cannot be shown, so it cannot be approved.');
    expect(await button(page, 'Approve').getAttribute('aria-disabled')).toBe('true');
    await page.unrouteAll();
    await button(page, 'Approve 2 calls').click();

    await sees(page, '<b>\\u202e');
    const card = page.locator('.request.open');
    expect(await Promise.all([1, 2, 3].map((number) => tick(card, number).isChecked()))).toEqual([false, false, true]);
    await tick(card, 2).check();
    await button(card, 'Approve 2 calls').click();
    await button(page, 'Revert').click();
    await sees(page, 'Reverts');
    await button(page, 'Approve 4 calls').click();
    await sees(region(page, 'Answer'), '4 of 4 calls made');
    expect([bank.paid(), bank.refunds]).toEqual([
      [1, 2, 2, 3],
      [4, 3, 2, 1],
    ]);
  },
);

browserTest("a sub-task's request is edited on its parent's page, which has the tree", async () => {
  const bank = bankWith();
  const model = talking({ go: [subtask('Pay <b>it</b>')], 'Pay <b>it</b>': [payment(5)] });
  const site = await consoleWith({ model, tools: [...bank.tools, ...subtaskTools()], defaults: { mode: 'direct' } });
  const { id } = await site.client.start('go');
  const page = await site.open('');
  await page.getByText('Sub-task "Pay <b>it</b>"').click();
  await sees(page, 'From the sub-task Pay <b>it</b>');
  await sees(region(page, 'Sub-tasks'), '1 waiting');
  await button(page, 'Edit').click();
  await page.getByLabel('The arguments').fill('{"invoice": "i5", "amount": 4}');
  await button(page, 'Approve as edited').click();
  await sees(region(page, 'Sub-tasks'), '1 completed');
  expect(bank.paid()).toEqual([4]);
  await region(page, 'Sub-tasks').getByRole('link').click();
  await page.getByRole('link', { name: id }).waitFor();
});

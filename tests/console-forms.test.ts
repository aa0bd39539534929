import { browserTest } from './support/browser.js';
import { button, consoleWith, emailTool, hasFocus, mail, planned, region, sees, sentTo } from './support/console.js';
import { eventually } from './support/harness.js';

browserTest(
  'a task is found by its text, and the filter, the place and a half-typed goal survive Back and a reload',
  async () => {
    const { client, open, stopWorker } = await consoleWith({ model: planned(1) });
    await stopWorker();
    await client.start(`${'Look through the old papers. '.repeat(5)}Find the Müller invoice`, { name: 'Paperwork' });
    for (let count = 0; count < 30; count++) await client.start(`Report ${count}`);
    await eventually(async () => (await client.list()).length === 31);
    const page = await open('#/tasks');
    const rows = page.getByRole('main').getByRole('listitem');
    const shows = (count) => eventually(async () => (await rows.count()) === count);
    await page.getByLabel('Find a task').fill('INVOICE muller');
    await shows(1);
    expect(await rows.innerText()).toContain('Paperwork');

    await page.getByLabel('Find a task').fill('report');
    await page.getByLabel('Status').selectOption('pending');
    await shows(30);
    const row = page.getByRole('link', { name: /^Report 3 / });
    await row.scrollIntoViewIfNeeded();
    const place = await row.boundingBox();
    await row.click();
    await region(page, 'Steps').waitFor();
    for (const comeBack of [() => page.goBack(), () => page.reload()]) {
      await comeBack();
      await shows(30);
      expect([
        await row.boundingBox(),
        await page.getByLabel('Find a task').inputValue(),
        await page.getByLabel('Status').inputValue(),
      ]).toEqual([place, 'report', 'pending']);
    }

    await page.getByRole('link', { name: 'New task' }).click();
    await page.getByLabel('Goal').fill('Half a\nthou');
    await page.goBack();
    await shows(30);
    await page.goForward();
    await page.reload();
    await eventually(async () => (await page.getByLabel('Goal').inputValue()) === 'Half a\nthou');
  },
);

browserTest("errors use the form's words, show for a folded field, and go with their cause", async () => {
  const send = emailTool();
  const { open } = await consoleWith({ model: planned(1, () => mail('kim@x.test')), tools: [send] });
  const page = await open('#/new');
  const alert = page.getByRole('alert');
  await button(page, 'Start').click();
  await sees(alert, '“Goal”');
  await page.getByLabel('Goal').fill('Email Kim');
  await alert.waitFor({ state: 'detached' });

  await page.getByText('More settings').click();
  await page.getByLabel('Step limit').fill('0');
  await page.getByText('More settings').click();
  await button(page, 'Start').click();
  await sees(alert, '“Step limit” must be a whole number');
  await page.getByLabel('Step limit').and(page.locator(':focus')).fill('5');
  await alert.waitFor({ state: 'detached' });
  await button(page, 'Start').click();

  await button(page, 'Edit').click();
  for (const [typed, error] of [
    ['{"to": ', '“The arguments” must be valid JSON'],
    ['{"to": 5}', 'do not fit send_email'],
  ]) {
    await page.getByLabel('The arguments').fill(typed);
    await button(page, 'Approve as edited').click();
    await sees(alert, error);
  }

  await page.route('**/api/**', (request) => request.abort());
  await sees(alert, 'This page may be out of date.');
  await page.unroute('**/api/**');
  await page.getByLabel('The arguments').fill('{"to": "lee@x.test"}');
  await eventually(async () => (await alert.count()) === 0);
  await button(page, 'Approve as edited').click();
  await region(page, 'Answer').waitFor();
  await page.locator('.request').waitFor({ state: 'detached' });
  expect([sentTo(send), await hasFocus(page)]).toEqual([['lee@x.test'], true]);
});

browserTest('a malformed address is never a blank page', async () => {
  const { open, url } = await consoleWith({ model: planned(1) });
  const page = await open('#/tasks/%E0%A4%A');
  await sees(page, 'There is no page at this address.');
  for (const [hash, text] of [
    ['#/tasks/nobody', 'There is no task “nobody”.'],
    ['#/tasks/..', 'There is no page'],
    ['#/tasks/nobody?run=%', 'There is no such branch'],
    ['#/tasks/a/b', 'There is no page'],
    ['#/tasks?status=odd&limit=-1', 'Start the first task.'],
    ['#/new?follows=nobody', 'There is no task'],
  ]) {
    await page.goto(url + hash);
    await sees(page, text);
  }
});

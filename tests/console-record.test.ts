import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { ModelError, waitTools } from '../src/index.js';
import { browserTest, longBrowserTest } from './support/browser.js';
import { button, consoleWith, planned, region, sees, stepOf } from './support/console.js';
import { call, eventWhere, latch, spyTool, together } from './support/harness.js';

const reader = (run) => spyTool('read', { effect: 'read', schema: z.object({ page: z.number() }), run });
const pageOf = (number, lines) =>
  Array.from({ length: lines }, (_, line) => `page ${number}, line ${line}: ${'é text '.repeat(9)}`).join('\n');

longBrowserTest(
  'a task of 150 steps shows every step and call, and loads a result only when it is opened',
  async () => {
    const read = reader(({ page }) => pageOf(page, page <= 12 ? 100 : 1));
    const { client, open } = await consoleWith({
      model: planned(150, (page) => call('read', { page })),
      tools: [read],
    });
    const { id } = await client.start('Read it all', { maxSteps: 100 });
    // The rest is in a second run, as with any task that is long enough.
    await client.result(id);
    await client.resume(id, { maxSteps: 150 });
    expect((await client.result(id)).steps[0].id).toBeGreaterThan(1);

    const page = await open(`#/tasks/${id}`);
    await stepOf(page, 1).waitFor();
    const steps = await page.locator('li.step').allInnerTexts();
    expect(steps.map((text) => text.replace(/\s+/g, ' '))).toEqual(
      Array.from(
        { length: 150 },
        (_, index) => `${index + 1} job ${index + 1} done Rewind Fork read page ${index + 1} did job ${index + 1}`,
      ),
    );
    expect(
      await (await page.request.get(new URL(`api/agent-tasks/${id}/ledger`, page.url()).href)).text(),
    ).not.toContain('line 50');
    for (const step of [1, 12]) {
      await stepOf(page, step).getByText('read', { exact: true }).click();
      await sees(stepOf(page, step), 'line 50');
      expect(await stepOf(page, step).locator('pre').last().textContent()).toBe(pageOf(step, 100));
    }

    // A ledger that is far longer still is loaded part by part.
    const lengthen = async (request) => {
      const part = await (await request.fetch()).json();
      const filler = Array(5000).fill({ ...part.events[0], kind: 'started' });
      await request.fulfill({ json: { ...part, events: [...filler, ...part.events] } });
    };
    await page.route('**/ledger', lengthen);
    await page.reload();
    await stepOf(page, 150).waitFor();
    expect(await stepOf(page, 1).count()).toBe(0);
    await button(page, 'Show earlier steps').click();
    await sees(stepOf(page, 1), 'did job 1');

    await stepOf(page, 75).scrollIntoViewIfNeeded();
    const { y, height } = await region(page, 'Controls').boundingBox();
    expect(Math.round(y + height)).toBe(900);
  },
  240_000,
);

browserTest('a result of 100 KB can be read and downloaded whole', async () => {
  const text = `\ufeff${pageOf(1, 1300)}`;
  const { client, open } = await consoleWith({
    model: planned(1, () => call('read', { page: 1 })),
    tools: [reader(() => text)],
  });
  const { id } = await client.start('Read it');
  const page = await open(`#/tasks/${id}`);
  await region(page, 'Answer').waitFor();
  await stepOf(page, 1).getByText('read', { exact: true }).click();
  await sees(page, 'line 650:');
  const [download] = await Promise.all([page.waitForEvent('download'), button(stepOf(page, 1), 'Download').click()]);
  expect(text.length).toBeGreaterThan(100_000);
  expect([
    await stepOf(page, 1).locator('pre').last().textContent(),
    readFileSync(await download.path(), 'utf8'),
  ]).toEqual([text, text]);
});

browserTest('a running call, a retry and a wait are still shown after a reload and during a pause', async () => {
  const finish = latch();
  const shell = spyTool('shell', {
    effect: 'read',
    schema: z.object({ command: z.string() }),
    run: () => finish.opened,
  });
  const turns = (step) => {
    if (step === 2) throw new ModelError('The endpoint is overloaded', 'passing', { retryAfterMs: 600_000 });
    return step === 1
      ? call('shell', { command: 'cd build\nmake all' })
      : call('wait_for_event', { name: 'invoice.paid' });
  };
  const plan = { steps: [1, 2, 3].map((step) => ({ action: `job ${step}`, parallel: true, then: 'review' })) };
  const { client, open } = await consoleWith({ model: planned(3, turns, { plan }), tools: [shell, ...waitTools()] });
  const { id } = await client.start('Build');
  const page = await open(`#/tasks/${id}`);
  const underWay = region(page, 'Under way');
  const seesAll = async () => {
    for (const text of ['running', /step 2 has failed 1 time.*overloaded/, 'Step 3 waits for the event invoice.paid'])
      await sees(underWay, text);
    expect(await underWay.locator('pre').innerText()).toBe('cd build\nmake all');
  };
  await seesAll();
  await page.reload();
  await seesAll();
  await button(page, 'Pause').click();
  await sees(region(page, 'Controls').getByRole('status'), 'Paused.');
  await seesAll();
  await page.reload();
  await seesAll();

  finish.open('built');
  await underWay.getByText('running').waitFor({ state: 'detached' });
  await button(page, 'Cancel').click();
  await button(page, 'Cancel the task').click();
  await sees(region(page, 'Controls').getByRole('status'), 'Cancelled.');
  await underWay.waitFor({ state: 'detached' });
});

browserTest('the timeline has parallel steps side by side, each with its cost', async () => {
  const both = latch();
  const read = reader((_args, _context, count) => {
    if (count === 2) setTimeout(both.open, 300, 'read');
    return both.opened;
  });
  const plan = {
    steps: [{ action: 'left' }, { action: 'right', parallel: true }, { action: 'after' }].map((step) => ({
      ...step,
      then: 'review',
    })),
  };
  const model = planned(3, (page) => page < 3 && together(call('read', { page })), { plan });
  const { client, open } = await consoleWith({ model, tools: [read], prices: { scripted: { input: 10, output: 50 } } });
  const { id } = await client.start('Compare');
  await eventWhere(client, id, ({ kind }) => kind === 'final');
  const page = await open(`#/tasks/${id}`);
  await page.getByRole('link', { name: 'Timeline' }).click();
  const row = (name) => page.getByRole('row', { name });
  const [left, right] = await Promise.all(
    ['Step 1', 'Step 2'].map((name) => row(name).locator('i.tool').boundingBox()),
  );
  const after = await row('Step 3').locator('i.model').boundingBox();
  expect([right.x < left.x + left.width && left.x < right.x + right.width, after.x >= left.x + left.width - 3]).toEqual(
    [true, true],
  );

  const [total, ...lanes] = (await page.locator('.timeline tbody td:last-child').allInnerTexts()).map((text) =>
    Number(text.slice(1)),
  );
  expect(total).toBeCloseTo((await client.status(id)).usage.cost, 3);
  expect(lanes.reduce((sum, cost) => sum + cost)).toBeCloseTo(total, 3);
  expect(Math.min(...lanes)).toBeGreaterThan(0);
});

browserTest(
  'on a phone, a wide table scrolls with its figures whole, ticks show, and the controls are in reach',
  async () => {
    const cells = (text) => `|${Array(9).fill(text).join('|')}|`;
    const table = [cells('Amount'), cells('--:'), ...Array(300).fill(cells('1 234 567,89 €'))].join('\n');
    const { client, open } = await consoleWith({
      model: planned(1, undefined, { final: `- [x] paid\n- [ ] shipped\n\n${table}` }),
    });
    const { id } = await client.start(`Total ${'x'.repeat(70)}`);
    const page = await open(`#/tasks/${id}`, { viewport: { width: 360, height: 640 }, hasTouch: true });
    const answer = region(page, 'Answer');
    await answer.getByRole('row').nth(300).waitFor();
    expect(await answer.getByRole('listitem').allInnerTexts()).toEqual(['☑ paid', '☐ shipped']);
    expect(
      await answer.locator('.wide').evaluate((frame) => {
        const range = new Range();
        range.selectNodeContents(frame.querySelector('td'));
        return [
          frame.scrollWidth > frame.clientWidth,
          range.getClientRects().length,
          document.documentElement.scrollWidth,
        ];
      }),
    ).toEqual([true, 1, 360]);
    const { y, height } = await button(page, 'Delete').boundingBox();
    expect(y + height).toBeLessThanOrEqual(640);
  },
);

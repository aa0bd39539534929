import { readFileSync } from 'node:fs';
import { replayHistories } from '../src/replay.js';
import { longBrowserTest, newPage } from './support/browser.js';
import { agentWith, eventsOf, eventually, openRequests, plan, stepper } from './support/harness.js';

const HOSTILE = '<script>alert(1)</script> <img src=x onerror=alert(2)> ![i](/x.png) [l](javascript:alert(3)) **b**';

longBrowserTest(
  "in Temporal's Web UI, a person reads the card, approves, resets and downloads; model text stays text",
  async () => {
    const { client, start } = await agentWith({ model: stepper(2, { plan: plan(HOSTILE, 'second') }) });
    const { id } = await start('goal', { hitl: true, mode: 'fixed' });
    const [first] = await openRequests(client, id);
    const page = await newPage();
    const alerts = [];
    page.on('dialog', (dialog) => alerts.push(dialog.message()) && dialog.dismiss());
    const dialog = page.locator('dialog[open]');
    const action = async (name) => {
      await page.getByRole('button', { name: 'More Actions' }).click();
      await page.getByRole('menuitem', { name }).click();
    };

    await page.goto(client.link(id));
    await page.getByText('User Metadata').first().click();
    const card = await eventually(async () => {
      for (const frame of page.frames())
        if (
          await frame
            .getByText('Waiting for a person')
            .count()
            .catch(() => 0)
        )
          return frame;
    });
    expect(await card.locator('body').innerText()).toContain(HOSTILE);
    expect(await card.locator('body :is(img, script, a)').count()).toBe(0);
    const json = await card.locator('li', { hasText: 'approve' }).locator('code').last().innerText();

    await action('Send a Signal');
    await dialog.getByRole('button', { name: 'Select a signal' }).click();
    await page.getByRole('option', { name: /^approve/ }).click();
    await dialog.locator('.cm-content').fill(json);
    await dialog.getByRole('button', { name: 'Submit' }).click();
    const [second] = await openRequests(client, id, 1, [first.id]);
    expect(second.step).toBe(2);

    await page.goto(client.link(id));
    await page.getByRole('button', { name: 'Download' }).first().click();
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      dialog.getByRole('button', { name: 'Download' }).click(),
    ]);
    expect(await replayHistories([JSON.parse(readFileSync(await download.path(), 'utf8'))])).toEqual([
      { events: expect.any(Number) },
    ]);
    expect(await page.locator('img[src="x"], img[src="/x.png"]').count()).toBe(0);

    await action('Reset');
    await dialog.locator('button:has(input)').first().click();
    await page.getByRole('option').first().click();
    await dialog.getByRole('button', { name: 'Confirm' }).click();
    const [again] = await openRequests(client, id, 1, [first.id, second.id]);
    expect(again.step).toBe(1);
    expect((await eventsOf(client, id)).filter(({ phase }) => phase === 'refused')).toMatchObject([{ id: first.id }]);
    expect(alerts).toEqual([]);
  },
);

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { workspaceTools } from '../src/index.js';
import { browserTest, longBrowserTest } from './support/browser.js';
import { cli } from './support/cli.js';
import {
  button,
  consoleWith,
  emailTool,
  hasFocus,
  loseNextReply,
  mail,
  planned,
  region,
  sees,
  sentTo,
  stepOf,
  visit,
} from './support/console.js';
import { call, eventually, folder, openRequests, unique } from './support/harness.js';
import { startServe } from './support/http.js';

async function openDialog(page, name) {
  await button(page, name).click();
  return page.getByRole('dialog');
}

const callsIn = async (list, count) => {
  await list
    .getByRole('listitem')
    .nth(count - 1)
    .waitFor();
  return (await list.getByRole('listitem').allInnerTexts()).map((text) => /\S+@\S+/.exec(text)[0]);
};

longBrowserTest(
  'emails show in a rewind dialog that is open, on the page after the rewind, and in the next dialog',
  async () => {
    const send = emailTool();
    const turns = (step, { task }) => step > 1 && task.step.action !== 'write nothing' && mail(`${step}@x.test`);
    const { client, open } = await consoleWith({ model: planned(4, turns), tools: [send] });
    const { id } = await client.start('Send three emails');
    await openRequests(client, id);
    const [ann, bob] = [await open(`#/tasks/${id}`, { name: 'Ann' }), await open(`#/tasks/${id}`, { name: 'Bob' })];
    const dialog = await openDialog(ann, 'Rewind to before step 2');
    await sees(dialog, 'No call on record has changed anything since.');
    await button(bob, 'Always allow send_email').click();
    await button(bob.getByRole('dialog'), 'Always allow').click();
    const emails = ['2@x.test', '3@x.test', '4@x.test'];
    expect(await callsIn(dialog.getByLabel('Calls made since'), 3)).toEqual(emails);
    expect(await dialog.innerText()).not.toContain('No call on record');

    await client.result(id);
    await ann.getByLabel('Do this instead').fill('write nothing');
    await button(dialog, 'Rewind').click();
    await sees(region(ann, 'Controls'), 'Rewound to before step 2.');
    expect(await hasFocus(ann)).toBe(true);
    await sees(stepOf(bob, 2), 'did write nothing');
    await ann.reload();
    for (const page of [ann, bob]) {
      await sees(region(page, 'Rewound'), 'Rewound to before step 2 by Ann');
      expect(await callsIn(page.getByLabel('Calls that stand'), 3)).toEqual(emails);
    }

    await openDialog(ann, 'Rewind to before step 1');
    expect(await callsIn(dialog.getByLabel('Calls of earlier branches'), 3)).toEqual(emails);
    expect(await dialog.innerText()).not.toContain('No call on record');
    await ann.keyboard.press('Escape');
    await button(ann, 'Rewind to before step 1').and(ann.locator(':focus')).waitFor();

    await bob.getByRole('link', { name: 'Earlier branch' }).click();
    await sees(bob, 'This is an earlier branch');
    await sees(stepOf(bob, 4), '4@x.test');
    expect([await region(bob, 'Controls').count(), sentTo(send)]).toEqual([0, emails]);
  },
);

browserTest('a rewind past a raised limit says so, and takes limits', async () => {
  const { client, open } = await consoleWith({ model: planned(4) });
  const { id } = await client.start('Four jobs', { maxSteps: 2 });
  const page = await open(`#/tasks/${id}`);
  await page.getByLabel('Step limit').fill('2');
  await button(page, 'Resume').click();
  await sees(page.getByRole('alert'), 'Resume it with a higher “Step limit”.');
  await page.getByLabel('Step limit').fill('10');
  await button(page, 'Resume').click();
  await sees(page.locator('.state'), 'completed');

  const dialog = await openDialog(page, 'Rewind to before step 1');
  await sees(dialog, '“Step limit” was 2 at that point, and is 10 now.');
  expect(await dialog.getByLabel('Step limit').inputValue()).toBe('10');
  await dialog.getByLabel('Token budget').fill('2,000,000');
  await button(dialog, 'Rewind').click();
  await region(page, 'Rewound').waitFor();
  expect(await client.result(id)).toMatchObject({ status: 'completed', config: { maxSteps: 10, maxTokens: 2e6 } });
});

longBrowserTest('a rewound task that `run` started says that nobody is working on it, and what to run', async () => {
  const id = unique();
  await cli(['run', 'goal', '--llm', 'fake', '--id', id]);
  const { url } = await startServe(['--no-worker']);
  const page = await visit(`${url}/#/tasks/${id}`);
  await button(await openDialog(page, 'Rewind to before step 1'), 'Rewind').click();
  await sees(page, `Nobody is working on this. Run: task-agent resume ${id}`);
  await sees(region(page, 'Rewound'), 'Rewound to before step 1');
  expect(await page.locator('.state').innerText()).not.toContain('processing');

  await cli((await page.locator('.command').innerText()).split(' ').slice(1));
  await sees(page.locator('.state'), 'completed');
  expect(await page.getByText('Nobody is working').count()).toBe(0);
});

browserTest(
  "a task's diff and warnings are shown, and a rewind puts files back, but not over somebody's work unasked",
  async () => {
    const dir = folder({ 'notes.txt': 'old\n' });
    const write = (_, { task }) =>
      task.step.action !== 'nothing' && call('write_file', { path: 'notes.txt', content: 'new\n' });
    const model = planned(1, write, { final: () => Promise.reject(new Error('unused')) });
    const { client, open } = await consoleWith({
      model,
      tools: [...workspaceTools(dir)],
      defaults: { llmMaxRetries: 0 },
    });
    const { id } = await client.start('Update the notes');
    const page = await open(`#/tasks/${id}?view=changes`);
    await sees(region(page, 'Changes'), 'No file is changed.');
    await button(page, 'Approve').click();
    await sees(region(page, 'Changes').locator('.added'), '+new');
    const [warning] = (await client.result(id)).warnings;
    await sees(page.locator('.notice'), warning);

    writeFileSync(join(dir, 'notes.txt'), 'mine\n');
    await page.getByRole('link', { name: 'Steps' }).click();
    const dialog = await openDialog(page, 'Rewind to before step 1');
    await sees(dialog, 'notes.txt (modified)');
    await dialog.getByLabel('Put these files back').check();
    await dialog.getByLabel('Do this instead').fill('nothing');
    await button(dialog, 'Rewind').click();
    await sees(
      dialog.getByRole('alert'),
      /more than the task's own work: notes.txt.*tick “Put them back all the same”.$/,
    );
    expect(readFileSync(join(dir, 'notes.txt'), 'utf8')).toBe('mine\n');
    await dialog.getByLabel('Put them back all the same').check();
    await button(dialog, 'Rewind').click();
    await sees(region(page, 'Controls'), 'Put back 1 file.');
    expect(readFileSync(join(dir, 'notes.txt'), 'utf8')).toBe('old\n');
  },
);

browserTest('a task is forked once though a reply is lost, followed up and deleted, each with a way back', async () => {
  const { client, open } = await consoleWith({
    model: planned(2, (_, { task }) => task.step.action === 'job 2' && mail('kim@x.test')),
    tools: [emailTool()],
    allow: ['*'],
  });
  const { id } = await client.start('The source');
  await client.result(id);
  const page = await open(`#/tasks/${id}`);
  const dialog = await openDialog(page, 'Fork from before step 2');
  await loseNextReply(page, '**/fork');
  await dialog.getByLabel('Do this instead').fill('another way');
  await button(dialog, 'Fork').click();
  await sees(dialog, /did not answer|reply was lost/);
  await button(dialog, 'Fork').click();
  await sees(stepOf(page, 2), 'did another way');
  await sees(stepOf(page, 1), 'did job 1');
  await openDialog(page, 'Rewind to before step 2');
  expect(await callsIn(dialog.getByLabel('Calls of its source'), 1)).toEqual(['kim@x.test']);
  await button(dialog, 'Close').click();
  await page.getByRole('complementary').getByRole('link', { name: id }).click();
  await sees(stepOf(page, 2), 'did job 2');

  await page.getByRole('link', { name: 'Follow up' }).click();
  await page.getByLabel('Goal').fill('And then');
  await button(page, 'Start').click();
  await page.getByRole('complementary').getByRole('link', { name: id }).waitFor();
  await eventually(async () => (await client.list({ status: 'completed' })).length === 3);
  const address = page.url();
  await button(await openDialog(page, 'Delete'), 'Delete the task').click();
  await sees(page, 'The task was deleted.');
  await eventually(async () => (await client.list()).map(({ name }) => name).join() === 'The source,The source');
  await page.goto(address);
  await sees(page, 'It may have been deleted.');
});

import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { createApp, workspaceTools } from '../src/index.js';
import { browserTest } from './support/browser.js';
import {
  button,
  cardOf,
  consoleWith,
  emailTool,
  mail,
  planned,
  region,
  sees,
  sentTo,
  visit,
} from './support/console.js';
import {
  afterTest,
  agentWith,
  eventually,
  folder,
  latch,
  openRequests,
  stepper,
  together,
  unique,
  untilAborted,
} from './support/harness.js';
import { command } from './support/workspace.js';

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

async function listen(options) {
  const server = serve({ fetch: createApp(options).fetch, port: 0, hostname: '127.0.0.1' });
  await once(server, 'listening');
  afterTest(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}

/** A task whose one turn wants these emails sent, on a page. */
async function asking(addresses, pageOptions) {
  const tool = emailTool();
  const made = await consoleWith({ model: planned(1, () => together(...addresses.map(mail))), tools: [tool] });
  const { id } = await made.client.start('Write to them');
  const requests = await openRequests(made.client, id, addresses.length);
  return { ...made, id, tool, requests, page: await made.open(`#/tasks/${id}`, pageOptions) };
}

test.each([
  [
    'steer',
    (client, id) => client.steer(id, 'Only to Ann'),
    /not be run, because a person has added to the goal|was not run, because a person added/,
  ],
  ['cancel', (client, id) => client.cancel(id), /was not run, because the task was cancelled/],
])('a call that is approved says what it waits for and, after a %s, why it is not run', async (_, act, why) => {
  const { client, id, page, tool } = await asking(['ann', 'bob', 'cyd']);
  await button(cardOf(page, 'cyd'), 'Approve').click();
  await sees(cardOf(page, 'cyd'), 'it waits for 2 calls before it');
  await act(client, id);
  await sees(cardOf(page, 'cyd'), why);
  for (const request of (await client.status(id)).requests) await client.skip(id, { request: request.id });
  await sees(region(page, 'Steps'), ', but not run');
  expect(sentTo(tool)).toEqual([]);
});

browserTest('an edit that was being typed is marked as unused, beside what a colleague approved', async () => {
  const { client, id, page } = await asking(['900']);
  await button(page, 'Edit').click();
  await page.getByLabel('The arguments').fill('{"to": "90"}');
  await client.approve(id, { by: 'kim' });
  expect(await page.getByLabel('The arguments (not used)').inputValue()).toBe('{"to": "90"}');
  expect(await page.locator('.request form').innerText()).toMatch(/Approved by kim[\s\S]*without your edit:[\s\S]*900/);
});

browserTest(
  '"Always allow" is confirmed, leaves a card that is being edited, shows on the task and can be taken back',
  async () => {
    const { client, id, page, tool } = await asking(['ann', 'bob', '900'], PHONE);
    await button(cardOf(page, '900'), 'Edit').tap();
    await page.getByLabel('The arguments').fill('{"to": "90"}');
    await button(cardOf(page, 'ann'), 'Always allow send_email, and approve 1 other waiting call').tap();
    await sees(page.getByRole('dialog'), 'For the rest of this task, nobody is asked');
    expect((await client.status(id)).allowed).toEqual([]);
    await button(page.getByRole('dialog'), 'Always allow').tap();
    await eventually(() => tool.calls.length === 2);
    await button(region(page, 'Always allowed'), 'Ask again before send_email').tap();
    await region(page, 'Always allowed').waitFor({ state: 'detached' });
    await button(page, 'Approve as edited').tap();
    expect([(await client.result(id)).allowed, sentTo(tool)]).toEqual([[], ['ann', 'bob', '90']]);
  },
);

browserTest("all tabs follow a new name and a sign-out, and a host's login hides the name box", async () => {
  const { client } = await agentWith({ model: stepper(1) });
  const url = await listen({ client: client.forTenant(unique()), token: 'secret' });
  const first = await visit(url);
  const second = await first.context().newPage();
  await second.goto(url);
  for (const page of [first, second]) {
    await page.getByLabel('Access token').fill('secret');
    await button(page, 'Open').click();
    await page.getByLabel('Your name').waitFor();
  }
  await first.getByLabel('Your name').fill('kim');
  await eventually(async () => (await second.getByLabel('Your name').inputValue()) === 'kim');
  await button(first, 'Sign out').click();
  await second.getByLabel('Access token').waitFor();
  expect(await second.evaluate(() => JSON.stringify(sessionStorage))).not.toContain('secret');

  const hosted = await visit(await listen({ client: client.forTenant(unique()), user: () => 'Åse' }));
  await sees(hosted.getByRole('navigation'), 'Åse');
  expect(await hosted.getByLabel('Your name').count()).toBe(0);
});

browserTest('an operator sees whose each task is, and a search is cleared by the link to all tasks', async () => {
  const { client } = await agentWith({ model: stepper(1) });
  const [goal, tenants] = [unique('goal'), [unique('a'), unique('b')]];
  for (const tenant of tenants) await openRequests(client, (await client.start(goal, { tenant, hitl: true })).id);
  const page = await visit(await listen({ client }));
  const rows = page.getByRole('listitem').filter({ hasText: goal });
  for (const tenant of tenants) await sees(rows, tenant);
  await page.getByRole('link', { name: 'Tasks' }).click();
  await page.getByLabel('Find a task').fill(goal);
  await page.waitForURL(/search=/);
  for (const tenant of tenants) await sees(rows, tenant);
  await page.getByRole('link', { name: 'Tasks' }).click();
  await eventually(async () => (await page.getByLabel('Find a task').inputValue()) === '');
  expect(page.url()).not.toContain('search');
});

browserTest('an edit and an answer that are being typed survive Back and a reload', async () => {
  const { page } = await asking(['ann']);
  await button(page, 'Edit').click();
  await page.getByLabel('The arguments').fill('{"to": "an');
  await page.getByRole('link', { name: 'Tasks' }).click();
  await page.goBack();
  expect(await page.getByLabel('The arguments').inputValue()).toBe('{"to": "an');

  const { client, open } = await consoleWith({
    model: planned(1, undefined, { plan: { steps: [], question: 'Which year?' } }),
  });
  const other = await open(`#/tasks/${(await client.start('Report', { hitl: true })).id}`);
  await other.getByLabel('Your answer').fill('Last');
  await other.reload();
  expect(await other.getByLabel('Your answer').inputValue()).toBe('Last');
});

browserTest(
  'a decision says that it is being sent, and with no worker the inbox marks it as decided, for everybody',
  async () => {
    const { page, open, stopWorker } = await asking(['ann']);
    await stopWorker();
    const held = latch();
    await page.route('**/confirm', (route) => held.opened.then(() => route.continue()));
    await button(page, 'Approve').click();
    await sees(cardOf(page, 'ann'), 'Sending…');
    held.open();
    await sees(cardOf(page, 'ann'), 'This decision is stored');
    await page.getByRole('link', { name: /^Inbox/ }).click();
    for (const one of [page, await open('#/')]) await sees(one.getByRole('listitem'), 'decided');
    await eventually(async () => (await page.title()) === 'task-agent');
  },
);

browserTest('a repeat leads with the safe choice, and an unsettled call can be ruled on', async () => {
  const tool = emailTool({ run: () => Promise.reject(new Error('timed out')) });
  const { client, open } = await consoleWith({
    model: planned(1, () => together(mail('ann'), mail('ann'))),
    tools: [tool],
    allow: ['*'],
  });
  const { id } = await client.start('Write');
  const page = await open(`#/tasks/${id}`, { name: 'kim' });
  const card = cardOf(page, 'what send_email does may happen twice');
  await sees(card, 'It ended in an error, so it may or may not have taken effect');
  expect(await card.getByRole('button').first().innerText()).toBe('Do not call it again');
  await button(card, 'Do not call it again').click();
  await sees(region(page, 'Answer'), 'may or may not have taken effect');
  await button(region(page, 'Unsettled'), 'It was made').click();
  await button(page.getByRole('dialog'), 'Record it').click();
  await region(page, 'Unsettled').waitFor({ state: 'detached' });
  expect([(await client.status(id)).toolCalls[0], tool.calls.length]).toMatchObject([
    { outcome: 'ok', ruledBy: 'kim' },
    1,
  ]);
});

browserTest('Changes shows a rename with its hunk, and why a file is not shown', async () => {
  const dir = folder({
    'old "name".txt': 'one\ntwo\nthree\nfour\nfive\n',
    '.env': 'A=1',
    '.gitignore': '*.log',
    plain: 'a\n',
  });
  const line = 'mv old* new.txt; echo six >> new.txt; echo B=hush >> .env; echo x > run.log; echo b >> plain';
  const { client, open } = await consoleWith({
    model: planned(1, () => command(line)),
    tools: workspaceTools(dir),
    allow: ['*'],
  });
  const { id } = await client.result((await client.start('Tidy')).id);
  const changes = region(await open(`#/tasks/${id}?view=changes`), 'Changes');
  await sees(changes, '4 files changed');
  expect(await changes.innerText()).toMatch(
    /\.env[\s\S]*since it may hold secrets[\s\S]*new\.txt\s+renamed\s+from old "name"\.txt[\s\S]*\+six[\s\S]*plain[\s\S]*\+b[\s\S]*run\.log[\s\S]*since git ignores it/,
  );
});

browserTest(
  "a late fork leads to its source's first steps, and its timeline tells steps apart on a phone",
  async () => {
    const steps = Array.from({ length: 106 }, (_, n) => ({
      action: `a long description of job ${n + 1}`,
      then: 'continue',
      parallel: n < 102,
    }));
    const { client, open } = await consoleWith({ model: planned(1, undefined, { plan: { steps } }) });
    const { id } = await client.result((await client.start('Long', { maxSteps: 200, findingsBudget: 200 })).id);
    const fork = await client.result((await client.fork(id, { to: 104 })).id);
    const page = await open(`#/tasks/${fork.id}`, PHONE);
    const lead = page.locator('p', { hasText: /^Steps 1 to \d+ are in/ });
    expect(await lead.getByRole('link').getAttribute('href')).toBe(`#/tasks/${id}`);
    await page.getByRole('link', { name: 'Timeline' }).tap();
    const name = page.locator('.timeline .name', { hasText: 'Step 105' });
    const [own, cell] = [await name.boundingBox(), await name.locator('..').boundingBox()];
    // An ellipsis takes the place of about two letters.
    expect(cell.x + cell.width - (own.x + own.width)).toBeGreaterThan(24);
  },
);

browserTest(
  "a task that ran out of time has a field for more, and a second rewind shows the first one's guidance",
  async () => {
    let isSlow = true;
    const model = planned(1, undefined, {
      execute: ({ signal }) => (isSlow ? untilAborted(signal) : 'done'),
      plan: { steps: [{ action: 'job' }] },
    });
    const { client, open } = await consoleWith({ model });
    const { id } = await client.result((await client.start('Slow', { deadline: '2s' })).id);
    isSlow = false;
    const page = await open(`#/tasks/${id}`);
    await region(page, 'Controls').getByLabel('Time limit').fill('1h');
    await button(page, 'Resume').click();
    await eventually(async () => (await client.status(id)).status === 'completed');
    await client.rewind(id, { to: 1, steer: 'Use dollars', deadline: '1h' });
    await client.result(id);
    await sees(page, 'Steered');
    await button(page, 'Rewind to before step 1').click();
    expect(await page.getByLabel('Add guidance').inputValue()).toBe('Use dollars');
    await page.getByLabel('Add guidance').fill('Use euros');
    await button(page.getByRole('dialog'), 'Rewind').click();
    await sees(page, /Steered.*Use euros/);
    expect((await client.result(id)).goal).toBe('Slow\n\nUse euros');
  },
);

import { z } from 'zod';
import { browserTest, longBrowserTest } from './support/browser.js';
import {
  aimAt,
  button,
  cardOf,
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
} from './support/console.js';
import { call, eventsOf, eventually, openRequests, together } from './support/harness.js';

/** A task whose one step waits for a decision on an email to each of these. */
async function mailing(...recipients) {
  const send = emailTool();
  const site = await consoleWith({ model: planned(1, () => together(...recipients.map(mail))), tools: [send] });
  const start = async (goal = 'Send the emails') => {
    const { id } = await site.client.start(goal);
    return { id, requests: await openRequests(site.client, id, recipients.length), at: `#/tasks/${id}` };
  };
  return { ...site, send, start, ...(await start()) };
}

const decisions = async (client, id) =>
  (await eventsOf(client, id)).filter(({ phase }) => phase === 'decided').map(({ verdict, by }) => `${verdict} ${by}`);

browserTest("a second click, or a click just after a colleague's approval, approves nothing else", async () => {
  const { client, id, at, open, send } = await mailing('first@x.test', 'second@x.test', 'third@x.test');
  const [ann, bob] = [await open(at, { name: 'Ann' }), await open(at, { name: 'Bob' })];
  await button(cardOf(ann, 'first@'), 'Always allow send_email, and approve 2 other waiting calls').waitFor();
  const annClicks = await aimAt(button(cardOf(ann, 'first@'), 'Approve'));
  await annClicks();
  await ann.waitForTimeout(300);
  await annClicks();
  await sees(cardOf(ann, 'first@'), 'Approved by Ann');
  await annClicks();
  expect(await hasFocus(ann)).toBe(true);

  await sees(cardOf(bob, 'first@'), 'Approved by Ann');
  const bobClicks = await aimAt(button(cardOf(bob, 'second@'), 'Approve'));
  const place = await cardOf(bob, 'third@').boundingBox();
  await button(cardOf(ann, 'second@'), 'Approve').click();
  await sees(cardOf(bob, 'second@'), 'Approved by Ann');
  await bobClicks();
  expect(await cardOf(bob, 'third@').boundingBox()).toEqual(place);

  // A card that does move takes no click until it has been still for a moment.
  await cardOf(bob, 'first@')
    .getByText('Dismiss')
    .evaluate(async (dismiss) => {
      dismiss.click();
      await new Promise(requestAnimationFrame);
      document
        .querySelector('.request.open .primary')
        .dispatchEvent(new MouseEvent('click', { detail: 1, cancelable: true }));
    });
  await button(cardOf(ann, 'third@'), 'Skip').click();
  await button(ann, 'Skip it').click();
  await client.result(id);
  expect([sentTo(send), await decisions(client, id)]).toEqual([
    ['first@x.test', 'second@x.test'],
    ['approve Ann', 'approve Ann', 'skip Ann'],
  ]);
});

browserTest('of two people who decide at once, the loser reads who won and keeps their text', async () => {
  const { client, id, at, open, send } = await mailing('kim@x.test');
  const [ann, bob] = [await open(at, { name: 'Ann' }), await open(at, { name: 'Bob' })];
  await button(bob, 'Skip').click();
  await bob.getByLabel('Why?').fill('Kim has left the company');
  // Bob's decision is on its way when Ann's arrives.
  await bob.route('**/confirm', async (request) => {
    await button(ann, 'Approve').click();
    await client.result(id);
    await request.continue();
  });
  await button(bob, 'Skip it').click();

  await sees(bob.locator('.request'), 'Approved by Ann. Your decision came too late, and was not used.');
  expect([await bob.getByLabel('Why?').inputValue(), await hasFocus(bob), sentTo(send)]).toEqual([
    'Kim has left the company',
    true,
    ['kim@x.test'],
  ]);
  await bob.reload();
  await sees(stepOf(bob, 1), 'Approved by Ann: send_email kim@x.test');
});

browserTest('with no worker, a card shows the stored decision to everybody, and takes no other', async () => {
  const { client, id, at, open, send, stopWorker, startWorker } = await mailing('kim@x.test');
  await stopWorker();
  const [ann, bob] = [await open(at, { name: 'Ann' }), await open(at, { name: 'Bob' })];
  await sees(ann, 'Nobody is working on this.');
  await button(ann, 'Approve').click();
  const stored = 'Approved by Ann. This decision is stored, and takes effect when a worker takes it up.';
  await sees(ann, stored);
  await ann.reload();
  for (const page of [ann, bob]) {
    await sees(page, stored);
    expect(await page.locator('.request').getByRole('button').count()).toBe(0);
  }
  await expect(client.skip(id)).rejects.toMatchObject({
    code: 'conflict',
    message: expect.stringContaining('approve, by Ann'),
  });

  await startWorker();
  await region(bob, 'Answer').waitFor();
  expect([sentTo(send), await bob.getByText('Nobody is working').count()]).toEqual([['kim@x.test'], 0]);
});

longBrowserTest('with eight task pages open in one browser, each can decide, and each keeps up', async () => {
  const { at, url, open, start, send } = await mailing('kim@x.test');
  const pages = [await open(at)];
  for (const task of await Promise.all(Array.from({ length: 7 }, () => start()))) {
    pages.push(await pages[0].context().newPage());
    await pages.at(-1).goto(url + task.at);
    await button(pages.at(-1), 'Approve').waitFor();
  }
  for (const page of [pages[0], pages[7]]) {
    await button(page, 'Approve').click();
    await region(page, 'Answer').waitFor();
  }
  expect(send.calls).toHaveLength(2);
});

browserTest('Start, pressed again after a lost reply, makes one task, also when the form was changed', async () => {
  const send = emailTool();
  const { client, open } = await consoleWith({
    model: planned(1, () => mail('kim@x.test')),
    tools: [send],
    allow: ['*'],
  });
  const page = await open('#/new');
  const startAndLose = async (goal) => {
    await page.getByLabel('Goal').fill(goal);
    await loseNextReply(page, '**/run');
    await button(page, 'Start').click();
    await sees(page, 'You can press Start again');
  };
  await startAndLose('Email Kim');
  await page.reload();
  await button(page, 'Start').click();
  await region(page, 'Answer').waitFor();
  expect(sentTo(send)).toEqual(['kim@x.test']);

  await page.getByRole('link', { name: 'New task' }).click();
  expect(await page.getByLabel('Goal').inputValue()).toBe('');
  await startAndLose('Email Kim once more');
  await page.getByLabel('Ask before every step').check();
  await button(page, 'Start').click();
  await page.getByRole('alert').getByRole('link', { name: 'a task' }).click();
  await region(page, 'Answer').waitFor();
  await eventually(async () => (await client.list()).length === 2);
  expect(send.calls).toHaveLength(2);
});

browserTest('the inbox has the longest wait first, and a row leads to its own request', async () => {
  const send = emailTool();
  const people = Array.from({ length: 8 }, (_, index) => `person${index}@x.test`);
  const turns = (step, { task }) => (task.goal === 'older' ? mail(`${step}@x.test`) : together(...people.map(mail)));
  const { client, open } = await consoleWith({ model: planned(2, turns), tools: [send] });
  const older = await client.start('older');
  const [first] = await openRequests(client, older.id);
  const newer = await client.start('newer');
  const requests = await openRequests(client, newer.id, 8);
  await client.approve(older.id);
  await openRequests(client, older.id, 1, [first.id]);

  const page = await open('#/');
  const rows = page.getByRole('main').getByRole('link');
  await eventually(async () => (await rows.count()) === 9 && (await rows.last().innerText()).includes('"2@x.test"'));
  expect(await rows.first().innerText()).toMatch(/^newer[\s\S]*person0@[\s\S]*waiting \d+\ss$/);
  await rows.filter({ hasText: 'person7@' }).click();
  const card = cardOf(page, 'person7@');
  await card.and(page.locator(':focus')).waitFor();
  const [{ y, height }, controls] = [await card.boundingBox(), await region(page, 'Controls').boundingBox()];
  expect([y >= 0, y + height <= controls.y]).toEqual([true, true]);

  await client.skip(newer.id, { request: requests[7].id, by: 'Bob' });
  await page.reload();
  await sees(page.getByRole('alert'), /no longer open. Skipped by Bob: send_email .*person7@/);
});

browserTest('a card shows what is approved: hidden marks, an edit by a colleague, and what a rewind left', async () => {
  const send = emailTool({ schema: z.looseObject({ to: z.string() }) });
  const filler = Object.fromEntries([...'abcdefghijkl'].map((name) => [name, name.repeat(900)]));
  const turns = () => together(mail('kim\u200f@x.test'), call('send_email', { ...filler, to: 'large@x.test' }));
  const { client, open } = await consoleWith({ model: planned(1, turns), tools: [send] });
  const { id } = await client.start('Send them');
  const [small, large] = await openRequests(client, id, 2);
  const page = await open('#/');
  await page.route('**/artifacts/*', (request) => request.abort());
  await page.getByRole('link', { name: /kim/ }).click();
  const card = cardOf(page, 'kim\\u200f@x.test').first();
  await sees(cardOf(page, 'large@x.test'), 'so it cannot be approved');
  await button(card, 'Edit').click();
  await card.getByLabel('The arguments').fill('half an edit');
  await button(card, 'Back').click();
  expect(await card.getByRole('button', { name: /^Always allow/ }).isEnabled()).toBe(false);
  await button(card, 'Edit').click();
  expect(await card.getByLabel('The arguments').inputValue()).toBe('half an edit');

  await client.edit(id, { request: small.id, args: { to: 'lee@x.test' }, by: 'Bob' });
  await sees(card, 'lee@x.test');
  await client.approve(id, { request: large.id });
  await client.result(id);
  await client.rewind(id, { to: 1 });
  await sees(card, 'Edited and approved by Bob. That was before a rewind');
  await region(page, 'Rewound').getByText('send_email').last().click();
  await sees(region(page, 'Rewound'), /^large@x.test$/);
  await sees(region(page, 'Rewound'), /more arguments, not shown$/);
});

browserTest('a page whose stream has died unnoticed catches up, and a double click on Pause only pauses', async () => {
  const { client, id, at, open, url } = await mailing('kim@x.test');
  const page = await open('#/');
  await page.route('**/events?*', () => undefined, { times: 1 });
  await page.goto(url + at);
  await button(page, 'Approve').click({ trial: true });
  await client.pause(id);
  await button(page, 'Resume').click();

  const clicks = await aimAt(button(page, 'Pause'));
  await clicks();
  await button(page, 'Resume').waitFor();
  await clicks();
  await button(page, 'Approve').click();
  await sees(page, 'Approved by console');
  expect((await client.status(id)).status).toBe('paused');
});

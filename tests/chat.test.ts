import { readdirSync } from 'node:fs';
import { workspaceTools } from '../src/index.js';
import { cli, coldCli, endpoint, inTerminal, launch } from './support/cli.js';
import { button, consoleWith, emailTool, mail, sees, sentTo, visit } from './support/console.js';
import { call, callsOf, clientOnly, eventually, folder, latch, promptOf, root, unique } from './support/harness.js';
import { longTest } from './support/long.js';
import { ask, talking, talkingOverHttp } from './support/talking.js';
import { write } from './support/workspace.js';

const TURNS = { note: [ask('What shall it say?'), write('a.txt', 'one\n')], more: [write('b.txt', 'two\n')] };
const DOWN = '\u001b[B';

test('chat in a terminal has questions, approvals for the conversation, several lines, commands, and is taken up again', async () => {
  const { env, requests } = await endpoint(talkingOverHttp(TURNS));
  const cwd = folder();
  let terminal = inTerminal(['chat', '--workspace', '.'], { env, cwd });
  const type = async (keys, answer) => {
    terminal.seen.stdout = '';
    terminal.child.stdin.write(keys);
    await terminal.says(answer);
  };
  await terminal.says(/›/);
  await type('note\r', /What shall it say\?[\s\S]*›/);
  await type('half typed\u0003', /›/);
  await type('\u0003', /conversation is kept/);
  expect((await terminal.exited).code).toBe(130);

  terminal = inTerminal(['chat', '--continue'], { env, cwd });
  await terminal.says(/What shall it say\?[\s\S]*›/);
  await type(
    'first\\\rsecond\u001b\r\u001b[200~third\rfourth\u001b[201~\r',
    /Always allow write_file in this conversation/,
  );
  await type(`${DOWN.repeat(4)}\r`, /Changed: a.txt \(added\)[\s\S]*›/);
  expect(requests.at(-1).prompt).toContain('first\nsecond\nthird\nfourth');
  await type('more\r', /Changed: b.txt[\s\S]*›/);
  await type('/diff\r', /\+two[\s\S]*›/);
  await type('/cost\r', /Conversation: [\d,]+ tokens[\s\S]*›/);
  await type('/nothing\r', /no command \/nothing/);
  await type('/undo\r', /Put them back\?/);
  await type('y', /To take this back[\s\S]*›/);
  expect(readdirSync(cwd)).toEqual(['a.txt']);
  await type('and now\r', /Check: done[\s\S]*About and now[\s\S]*›/);
  expect(requests.at(-1).prompt).toContain('put back files');
  await type('/new\r', /A new conversation[\s\S]*›/);
  await type(`${'\u001b[A'.repeat(2)}\r`, /Check: done[\s\S]*About and now/);
  expect(requests.at(-1).prompt).not.toContain('b.txt"');
  terminal.child.stdin.write('\u0004');
  expect((await terminal.exited).code).toBe(0);
});

test('what is typed while run works steers it, and it may ask questions', async () => {
  const [held, id, talk] = [latch(), unique(), talkingOverHttp()];
  const { env } = await endpoint((request) => held.opened.then(() => talk(request)));
  const terminal = inTerminal(['run', 'hello', '--mode', 'direct', '--id', id], { env });
  await terminal.says(/Step 1/);
  terminal.child.stdin.write('in French\r');
  await terminal.says(/Steered/);
  held.open();
  expect((await terminal.exited).code).toBe(0);
  expect((await cli(['status', id, '--json'])).json()).toMatchObject({
    goal: 'hello\n\nin French',
    config: { interactive: true },
  });
});

test('without a terminal, chat takes a message from each line', async () => {
  const { env } = await endpoint(talkingOverHttp({ book: [ask('Which day?')] }));
  const [id, cwd] = [unique(), folder()];
  expect((await cli(['chat', '--continue'], { env, cwd })).stderr).toMatch(
    /No conversation has been held in this folder/,
  );
  const { code, stdout } = await coldCli(['chat', '--id', id], { env, cwd, input: 'hello\n\nbook\nFriday\n' });
  expect([code, stdout.trim().split(/\n+/)]).toEqual([
    0,
    ['About hello: nothing.', 'Which day?', 'About book: Friday.'],
  ]);
  expect((await (await clientOnly()).conversations.thread(id, 9)).turns).toHaveLength(2);
});

test('the console has a conversation as one thread, with a box that replies, and lists it once', async () => {
  const email = emailTool();
  const model = talking({ book: [ask('Which <b>day</b>?'), mail('kim')] });
  const { open, client } = await consoleWith({ model, tools: [email], defaults: { mode: 'direct' } });
  const page = await open('#/new');
  await page.getByLabel('Goal').fill('hello');
  await button(page, 'Start').click();
  await page.getByLabel('Say something more').fill('book');
  await page.keyboard.press('Enter');
  await page.getByLabel('Reply to the question').waitFor();
  await page.keyboard.type('Friday');
  await page.keyboard.press('Enter');
  await button(page, 'Approve').click();
  await sees(page, 'About book: Friday, send_email done.');
  await page.getByLabel('Say something more').fill('thanks');
  await button(page, 'Reply').click();
  await sees(page, 'About thanks');
  const earlier = page.getByRole('list', { name: 'Earlier turns' });
  await sees(earlier, 'About book');
  expect(await earlier.innerText()).toMatch(
    /hello\s+About hello[\s\S]*book\s+Which <b>day<\/b>\?\s+Friday\s+About book/,
  );

  await eventually(async () => (await client.list()).length === 3);
  await page.getByRole('link', { name: 'Tasks' }).click();
  await sees(page, '3 turns');
  expect([await page.locator('.rows li strong').allInnerTexts(), sentTo(email)]).toEqual([['hello'], ['kim']]);
});

test('the console undoes a turn, and the next one is told', async () => {
  const [dir, model] = [folder(), talking(TURNS)];
  const { open, client } = await consoleWith({
    model,
    tools: workspaceTools(dir),
    allow: ['*'],
    defaults: { mode: 'direct' },
  });
  const { id } = await client.result((await client.start('more')).id);
  const page = await open(`#/tasks/${id}?view=changes`);
  await button(page, 'Undo').click();
  await button(page, 'Put them back').click();
  await sees(page, 'No file is changed.');
  await page.getByLabel('Say something more').fill('and now');
  await button(page, 'Reply').click();
  await sees(page, 'About and now');
  expect([readdirSync(dir), promptOf(callsOf(model, 'execute').at(-1))]).toEqual([
    [],
    expect.stringContaining('put back files'),
  ]);
});

longTest('the useChat example asks, and has its approval back after the server was killed', async () => {
  const { env } = await endpoint(
    talkingOverHttp({ book: [ask('Which day?'), call('book_table', { day: 'Friday', guests: 2 })] }),
  );
  const start = async (PORT) => {
    const server = launch(process.execPath, ['--import', 'tsx', 'examples/use-chat/server.ts'], {
      cwd: root,
      env: { ...env, PORT },
    });
    const [url, port] = await server.says(/http:\S+:(\d+)\n/);
    return { ...server, url: url.trim(), port };
  };
  const first = await start('0');
  const page = await visit(first.url);
  for (const [text, answer] of [
    ['book', 'Which day?'],
    ['Friday', 'approval-requested'],
  ]) {
    await page.getByLabel('Message').fill(text);
    await page.keyboard.press('Enter');
    await sees(page, answer);
  }
  first.child.kill('SIGKILL');
  await first.exited;
  await start(first.port);
  await page.reload();
  await button(page, 'Approve').click();
  await sees(page, 'About book: Friday, Booked for 2 on Friday.');
  expect(await page.locator('section').count()).toBe(4);
});

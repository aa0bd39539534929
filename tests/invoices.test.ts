import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Hono } from 'hono';
import { createApp, ToolResult } from '../src/index.js';
import { CLIENTS, calling, ONE_OF_EACH, PLAIN_CHAT, strictModel } from './providers/strict.js';
import { cli, coldCli, startCli } from './support/cli.js';
import { button, consoleWith, region, sees } from './support/console.js';
import { asFiles, filesIn, invoices, lockedPdf, png } from './support/documents.js';
import { agentWith, call, callsOf, folder, latch, rawClient, root, spyTool, unique } from './support/harness.js';
import { api, readEvents } from './support/http.js';
import { isLong } from './support/long.js';
import { talking } from './support/talking.js';

/* One job with files, by each way in: the CLI, the API, useChat's route and the console. */

const GOAL = 'Match these three invoices to this workbook, and list the differences';
const ANSWER = 'Invoice 1042 says 310.50, and the workbook 301.50.';
const given = invoices();

/** It reads a page of an invoice again, so that a file comes with a result too. */
function matching({ call: kind, prompt }) {
  if (kind === 'plan') return { steps: [{ action: 'Compare them', then: 'answer' }] };
  if (kind === 'check') return { done: true };
  return prompt.includes('(invoice-1042.pdf is a PDF')
    ? ANSWER
    : calling('read_file', { path: 'invoice-1042.pdf', pages: '2' });
}

function expectAllArrived(client, { seen, refused }, workers = 1) {
  const sees = /DeepSeek/.test(client) ? /^$/ : client === 'Gemini, by its URL' ? /png$/ : /(pdf|png)$/;
  const names = Object.keys(given).filter((name) => sees.test(name));
  for (const kind of ['execute', 'check']) {
    const { files, prompt } = seen.findLast((request) => request.call === kind);
    expect(names.filter((name) => !files.some(({ data }) => data.equals(given[name])))).toEqual([]);
    expect(files).toHaveLength(names.length + Number(names.length === 3));
    expect(prompt).toContain('1042\t09.03.2026\t301.50');
    expect(/Page 1 ---\nInvoice 1041\nTotal +1,250.00/.test(prompt)).toBe(names.length < 3);
    expect(prompt.includes('you cannot see it.')).toBe(names.length === 0);
  }
  expect(refused.filter((why) => !why.includes('unknown variant'))).toEqual([]);
  // Each worker learns for itself, once for pictures and once for PDFs.
  expect(refused.length).toBeLessThanOrEqual(2 * workers);
}

test.each(Object.keys({ ...CLIENTS, ...PLAIN_CHAT }))('%s gets the very bytes, or else the text', async (client) => {
  const mock = await strictModel(client, matching);
  const agent = await agentWith({ model: mock.model });
  expect(await agent.run(GOAL, { files: asFiles(given) })).toMatchObject({ status: 'completed', answer: ANSWER });
  expectAllArrived(client, mock);
});

const EACH = isLong ? ONE_OF_EACH : ONE_OF_EACH.slice(0, 1);

describe('from the CLI', () => {
  const attach = Object.keys(given).flatMap((name) => ['--file', name]);

  /** A config module with the same client as the test's, at the mock's URL. */
  function configFor(client, url) {
    const model = {
      Anthropic: `aiSdkModel(load('anthropic-4').createAnthropic(at)('claude-sonnet-5-5'))`,
      Gemini: `aiSdkModel(load('@ai-sdk/google').createGoogleGenerativeAI(at)('gemini-3.8-flash'))`,
      DeepSeek: `openaiModel({ model: 'deepseek-v4-pro', baseUrl: at.baseURL })`,
      OpenAI: `openaiModel({ model: 'gpt-5.6-terra', baseUrl: at.baseURL, api: 'responses' })`,
    }[client.split(',')[0]];
    return `import { createRequire } from 'node:module';
      import { aiSdkModel, openaiModel } from ${JSON.stringify(join(root, 'dist/index.js'))};
      const [load, at] = [createRequire(${JSON.stringify(root)}), { baseURL: '${url}', apiKey: 'sk-test-0123456789' }];
      export default { model: ${model} };`;
  }

  test.each(EACH)('against %s, it outlives its worker and the files on disk, with a small history', async (client) => {
    const reached = latch();
    let isKilled = false;
    const mock = await strictModel(client, (request) => {
      const reply = matching(request);
      return reply === ANSWER && !isKilled ? new Promise(() => reached.open()) : reply;
    });
    const [id, cwd] = [unique(), folder({ ...given, 'agent.mjs': configFor(client, mock.url) })];
    const first = startCli(['run', GOAL, '--id', id, '--config', 'agent.mjs', ...attach], { cwd });
    await Promise.race([reached.opened, first.exited.then(({ stderr }) => Promise.reject(new Error(stderr)))]);
    isKilled = first.child.kill('SIGKILL');
    await first.exited;
    for (const name of Object.keys(given)) writeFileSync(join(cwd, name), '');

    expect(await coldCli(['resume', id], { cwd })).toMatchObject({ code: 0, stdout: `${ANSWER}\n` });
    expectAllArrived(client, mock, 2);
    expect((await (await rawClient()).workflow.getHandle(id).describe()).historySize).toBeLessThan(100_000);
  });

  test('a file is refused with its cause, replied with, and saved without overwriting another', async () => {
    const cwd = folder({ ...given, 'locked.pdf': lockedPdf(), 'taken.png': 'mine' });
    const [id, queue] = [unique(), unique()];
    const run = (...args) => cli(args, { cwd });
    for (const [path, why] of [
      ['locked.pdf', 'locked by a password'],
      ['none.pdf', 'does not exist'],
      ['.', 'is a folder'],
    ])
      expect(await run('start', 'go', '--id', id, '--file', path)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(why),
      });

    const agent = await agentWith({ queue, model: talking() });
    await agent.run('go', { id });
    const { attachments } = await agent.client.result(
      (await run('reply', id, 'and this', '--file', 'receipt.png', '--json')).json().id,
    );
    const save = (...args) => run('artifact', attachments[0].artifact, '--out', ...args);
    expect(await save('taken.png')).toMatchObject({ code: 2, stderr: expect.stringContaining('--force') });
    expect(readFileSync(join(cwd, 'taken.png'), 'utf8')).toBe('mine');
    for (const args of [['new.png'], ['taken.png', '--force']]) {
      expect((await save(...args)).code).toBe(0);
      expect(given['receipt.png'].equals(readFileSync(join(cwd, args[0])))).toBe(true);
    }
  });

  test('in a chat, --file goes with the first message and /file with the next', async () => {
    const mock = await strictModel('OpenAI, on Chat Completions', ({ call: kind }) =>
      kind === 'check' ? { done: true } : 'Seen.',
    );
    const cwd = folder({ ...given, 'my scan.png': png(), 'locked.pdf': lockedPdf() });
    const env = {
      TASK_AGENT_OPENAI_BASE_URL: mock.url,
      TASK_AGENT_OPENAI_MODEL: 'gpt-4.1',
      TASK_AGENT_OPENAI_API_KEY: 'sk-test-0123456789',
    };
    const input = 'one\n/file locked.pdf\n/file my\\ scan.png\ntwo\nthree\n';
    const { stderr } = await cli(['chat', '--file', 'receipt.png'], { cwd, env, input });
    expect(stderr).toContain('"locked.pdf" is locked by a password');
    expect(mock.seen.filter((request) => request.call === 'execute').map(({ files }) => files.length)).toEqual([
      1, 2, 2,
    ]);
  });
});

const PAGE = '<script>localStorage.ran = 1</script>';
const DRAWING = `<svg xmlns="http://www.w3.org/2000/svg">${PAGE}</svg>`;
const chart = png(60, 50);
const reporting = () => ({
  model: talking({ report: [call('report')] }),
  tools: [
    spyTool('report', {
      effect: 'read',
      run: () =>
        new ToolResult('Made.', {
          files: [
            { name: 'März "Q1"\r\nSet-Cookie: a=b.png', data: chart },
            ...asFiles({
              'page.html': Buffer.from(PAGE),
              'drawing.svg': Buffer.from(DRAWING),
              'drawing.png': Buffer.from(`${DRAWING} `),
            }),
          ],
        }),
    }),
  ],
  defaults: { mode: 'direct' },
});

describe('over HTTP', () => {
  async function serving() {
    const options = reporting();
    const { client } = await agentWith(options);
    const app = new Hono().route('/agent', createApp({ client, tenant: (c) => c.req.header('Tenant') }));
    const [anna, bert] = [unique(), unique()].map((Tenant) => ({
      ...api('http://localhost/agent', app.request, { Tenant }),
      send: (path, init) => app.request(`http://localhost${path}`, { ...init, headers: { Tenant } }),
    }));
    return { anna, bert, model: options.model };
  }
  const encoded = (name, data) => ({ name, data: data.toString('base64') });

  test('files go in as base64, and come out as downloads that no browser runs, for their own tenant alone', async () => {
    const { anna, bert, model } = await serving();
    const files = [encoded('a.png', chart), encoded('large.bin', Buffer.alloc(25_000_000, 1).fill(0, 0, 9))];
    const { body: task } = await anna.post('/run', { goal: 'report', id: unique(), files, wait: true });
    expect(task.attachments.map(({ bytes }) => bytes)).toEqual([chart.length, 25_000_000]);
    const pathOf = (id, { artifact }) => `/agent/api/agent-tasks/${id}/artifacts/${artifact}`;
    const [picture, ...others] = await Promise.all(task.files.map((file) => anna.send(pathOf(task.id, file))));
    expect(chart.equals(Buffer.from(await picture.arrayBuffer()))).toBe(true);
    expect(Object.fromEntries(picture.headers)).toMatchObject({
      'content-type': 'image/png',
      'content-disposition': `attachment; filename="M_rz _Q1_ Set-Cookie_ a_b.png"; filename*=UTF-8''M%C3%A4rz%20%22Q1%22%20Set-Cookie%3A%20a%3Db.png`,
      'content-security-policy': "default-src 'none'; sandbox",
    });
    expect(others.map(({ headers }) => headers.get('content-type'))).toEqual([
      'application/octet-stream',
      'application/octet-stream',
      'image/png',
    ]);
    const { body: own } = await bert.post('/run', { goal: 'hello', wait: true });
    for (const { id } of [task, own]) expect((await bert.send(pathOf(id, task.files[0]))).status).toBe(404);

    expect((await anna.post('/run', { goal: 'report', id: task.id, files: [encoded('a.png', png())] })).status).toBe(
      409,
    );
    const refused = await anna.post(`/${task.id}/reply`, {
      text: 'more',
      files: [{ name: 'a.png', data: 'data:image/png;base64,AAAA' }],
    });
    expect(refused).toMatchObject({
      status: 400,
      body: { error: expect.stringContaining('files.0.data must be base64') },
    });
    const { body: next } = await anna.post(`/${task.id}/reply`, { text: 'more', files: [encoded('b.png', png())] });
    await readEvents(await anna.send(`/agent/api/agent-tasks/${next.id}/events`), () => false);
    expect(filesIn(callsOf(model, 'execute').at(-1)).at(-1).name).toBe('b.png');
  });

  test("useChat's file parts go in, files come back as parts, and no URL is fetched", async () => {
    const { anna, model } = await serving();
    const id = unique();
    const say = (messageId, ...parts) =>
      anna.send('/agent/api/agent-tasks/chat', {
        method: 'POST',
        body: JSON.stringify({ id, messages: [{ id: messageId, role: 'user', parts }] }),
      });
    const part = (url) => ({ type: 'file', mediaType: 'image/png', url });
    expect((await say('0', part('https://example.invalid/a.png'))).status).toBe(400);
    await readEvents(await say('1', part(`data:image/png;base64,${png().toString('base64')}`)), () => false);
    expect(filesIn(callsOf(model, 'execute')[0]).map(({ name }) => name)).toEqual(['file-1.png']);
    const parts = (await readEvents(await say('2', { type: 'text', text: 'report' }), () => false)).filter(
      ({ type }) => type === 'file',
    );
    expect(chart.equals(Buffer.from(await (await anna.send(parts[0].url)).arrayBuffer()))).toBe(true);
    const { body: messages } = await anna.get(`/chat/${id}/messages`);
    expect(messages.map((message) => message.parts.filter(({ type }) => type === 'file').length)).toEqual([1, 0, 0, 4]);
  });
});

describe('from the console', () => {
  /** Drops or pastes a file, as the browser would. */
  const hand = (page, how, name, data) =>
    page.evaluate(
      ([how, name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], name));
        const init = { bubbles: true, cancelable: true, dataTransfer: transfer, clipboardData: transfer };
        document
          .querySelector('textarea')
          .dispatchEvent(how === 'drop' ? new DragEvent(how, init) : new ClipboardEvent(how, init));
      },
      [how, name, [...data]],
    );
  const widthOf = (page, name) =>
    page.getByRole('img', { name }).evaluate((image) => image.decode().then(() => image.naturalWidth));

  test.each(EACH)('files are chosen, dropped and pasted, and reach %s', async (client) => {
    const mock = await strictModel(client, matching);
    const page = await (await consoleWith({ model: mock.model })).open('#/new');
    await page.getByLabel('Goal').fill(GOAL);
    const choosing = page.waitForEvent('filechooser');
    await button(page, 'Attach').click();
    const cwd = folder({ ...given, 'locked.pdf': lockedPdf() });
    await (await choosing).setFiles(
      ['invoice-1041.pdf', 'locked.pdf', 'invoice-1042.pdf'].map((name) => join(cwd, name)),
    );
    for (const [how, name] of [
      ['paste', 'receipt.png'],
      ['drop', 'payables.xlsx'],
    ]) {
      await hand(page, how, name, given[name]);
      await sees(page, name);
    }
    await button(page, 'Start').click();
    await sees(page, '"locked.pdf" is locked by a password');
    await button(page, 'Remove locked.pdf').click();
    await button(page, 'Start').click();
    await sees(region(page, 'Answer'), ANSWER);
    expect(await widthOf(page, 'receipt.png')).toBe(400);
    expectAllArrived(client, mock);
  });

  test('pictures are shown and files saved, nothing in them runs, and a reply can be a file alone', async () => {
    const options = reporting();
    const { client, open } = await consoleWith(options);
    const { id } = await client.start('report');
    const page = await open(`#/tasks/${id}`);
    await region(page, 'Answer').waitFor();
    expect(await widthOf(page, /März/)).toBe(60);
    const saving = page.waitForEvent('download');
    await button(page, 'Download page.html').click();
    const saved = await saving;
    expect([saved.suggestedFilename(), readFileSync(await saved.path(), 'utf8')]).toEqual(['page.html', PAGE]);
    expect(await page.getByRole('img', { name: 'drawing.svg' }).count()).toBe(0);

    await hand(page, 'paste', 'image.png', png());
    await sees(page, 'image.png');
    await button(page, 'Reply').click();
    await sees(region(page, 'Answer'), 'About See the attached files.');
    expect(filesIn(callsOf(options.model, 'execute').at(-1)).at(-1).name).toBe('image.png');
    expect(await page.evaluate(() => localStorage.ran)).toBeUndefined();
  });
});

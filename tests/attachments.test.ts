import { randomBytes } from 'node:crypto';
import sharp from 'sharp';
import { ModelError, scriptedModel, ToolResult, workspaceTools } from '../src/index.js';
import { asFiles, filesIn, invoices, lockedPdf, pdf, png } from './support/documents.js';
import {
  agentWith,
  allToolResults,
  call,
  callingOnce,
  callsOf,
  clientOnly,
  folder,
  latch,
  openRequests,
  plan,
  promptOf,
  spyTool,
  toolResults,
  unique,
} from './support/harness.js';
import { ask, talking } from './support/talking.js';

const direct = { mode: 'direct' };
const namesIn = (request) => filesIn(request).map(({ name }) => name);
const lastTurn = (model) => callsOf(model, 'execute').at(-1);
const returning = (files, options) =>
  spyTool('render', { effect: 'read', run: () => new ToolResult('Done.', { files: files() }), ...options });

describe('files that a person gives', () => {
  test('reach the executor and the check as they are, or as text, and are no part of history', async () => {
    const [model, given] = [talking(), invoices()];
    const agent = await agentWith({ model });
    const task = await agent.run('match', { ...direct, files: asFiles(given) });
    for (const request of [lastTurn(model), ...callsOf(model, 'check')]) {
      expect(filesIn(request).map(({ name, mediaType, data }) => [name, mediaType, given[name].equals(data)])).toEqual([
        ['invoice-1041.pdf', 'application/pdf', true],
        ['invoice-1042.pdf', 'application/pdf', true],
        ['receipt.png', 'image/png', true],
      ]);
      expect(promptOf(request)).toContain('3\t1042\t09.03.2026\t301.50');
    }
    expect(task).toMatchObject({
      status: 'completed',
      files: [],
      attachments: Object.keys(given).map((name) => ({ name })),
    });
    // Three pages and a picture, in each of two calls.
    expect(task.usage.inputTokens).toBeGreaterThan(14_000);
    expect(JSON.stringify(await agent.client.workflowHistories(task.id)).length).toBeLessThan(
      given['receipt.png'].length / 2,
    );
  });

  test('can be read by name or id with no workspace, also in later turns, and a name is never a guess', async () => {
    const long = pdf(...Array.from({ length: 25 }, (_, index) => `Clause ${index + 1}`));
    const turns = {
      'page 22': [call('read_file', { path: 'terms 1.pdf', pages: '22' })],
      which: [call('read_file', { path: 'a.txt' })],
    };
    const model = talking(turns);
    const agent = await agentWith({ model });
    const files = [
      { name: 'Terms\u202f1.pdf', data: long },
      ...['one', 'two'].map((text) => ({ name: 'a.txt', data: Buffer.from(text) })),
    ];
    const first = await agent.run('keep these', { ...direct, files });
    expect(promptOf(lastTurn(model))).toContain('Clause 25');
    const next = async (text) => agent.client.result((await agent.client.reply(first.id, text)).id);

    const second = await next('page 22');
    expect(second.answer).toContain('--- Page 22 ---\nClause 22');
    expect([namesIn(lastTurn(model)), namesIn(callsOf(model, 'check').at(-1)), second.files]).toEqual([
      ['pages 22 of Terms 1.pdf'],
      ['pages 22 of Terms 1.pdf'],
      [],
    ]);
    expect((await next('which')).answer).toContain('Several files have that name');
    turns.byId = [call('read_artifact', { id: first.attachments[2].artifact })];
    expect((await next('byId')).answer).toBe('About byId: two.');
  });

  test("the workspace's read_file finds them too, and says when it has another of that name", async () => {
    const model = talking({
      go: [
        call('read_file', { path: 'a.txt' }),
        call('read_file', { path: 'b.txt' }),
        call('read_file', { path: 'shots/c.png' }),
      ],
    });
    const agent = await agentWith({
      model,
      tools: workspaceTools(folder({ 'a.txt': 'on disk', 'shots/c.png': png() })),
    });
    const { answer, files } = await agent.run('go', {
      ...direct,
      files: asFiles({ 'a.txt': Buffer.from('sent'), 'b.txt': Buffer.from('only sent') }),
    });
    expect(answer).toMatch(/The task has another of this name.*\non disk, only sent, /);
    expect([namesIn(lastTurn(model)), files]).toEqual([['c.png'], []]);
  });

  test('go with an answer, a steer and a follow-up, and a reply that is sent again has them once', async () => {
    const [began, held] = [latch(), latch()];
    const hold = spyTool('hold', { effect: 'read', run: () => began.open() ?? held.opened });
    const calls = [ask('Which?'), call('hold')];
    const model = talking({}, { execute: () => calls.shift() ?? 'done' });
    const agent = await agentWith({ model, tools: [hold] });
    const { client } = agent;
    const { id } = await agent.start('go', { ...direct, interactive: true });
    const reply = (name, data = png()) => client.reply(id, 'this', { id: name, files: [{ name, data }] });
    await openRequests(client, id);
    const answer = png();
    await reply('answer.png', answer);
    await began.opened;
    await reply('answer.png', answer);
    await reply('steer.png');
    held.open();
    expect((await client.result(id)).attachments).toHaveLength(2);
    expect(namesIn(lastTurn(model))).toEqual(['answer.png', 'steer.png']);
    await client.result((await reply('later.png')).id);
    expect(namesIn(lastTurn(model))).toEqual(['answer.png', 'steer.png', 'later.png']);
    expect(namesIn(callsOf(model, 'check').at(-1))).toEqual(['later.png', 'steer.png', 'answer.png']);
  });

  test('a photo that a provider would refuse, or see sideways, is sent upright and smaller, and is stored as it came', async () => {
    const model = talking();
    const agent = await agentWith({ model });
    const files = asFiles({
      'large.png': png(1500, 1000),
      'turned.jpg': await sharp(png(40, 30)).withMetadata({ orientation: 6 }).jpeg().toBuffer(),
      'really-png.jpg': png(),
    });
    const { attachments } = await agent.run('go', { ...direct, files });
    const [large, turned, misnamed] = filesIn(lastTurn(model));
    expect([large.mediaType, large.data.length < 3_750_000, misnamed.mediaType]).toEqual([
      'image/jpeg',
      true,
      'image/png',
    ]);
    expect(await sharp(turned.data).metadata()).toMatchObject({ width: 30, height: 40 });
    expect(files[0].data.equals(await agent.client.download(attachments[0].artifact))).toBe(true);
  });

  test("a host's executor gets them, and a key in one reaches no model", async () => {
    const got = [];
    const executor = ({ files }) => got.push(...files) && { answer: 'seen' };
    const model = scriptedModel({ plan: plan('look'), check: { done: true }, final: 'done' });
    const key = 'sk-a-key-of-the-agent-0123456789';
    const agent = await agentWith({
      model,
      executor,
      env: { TASK_AGENT_HOME: process.env.TASK_AGENT_HOME, TASK_AGENT_OPENAI_API_KEY: key },
    });
    await agent.run('go', { mode: 'fixed', files: asFiles({ 'notes.txt': Buffer.from(`my key is ${key}`) }) });
    expect(got.map(({ name, mediaType }) => [name, mediaType])).toEqual([['notes.txt', 'text/plain']]);
    expect(promptOf(callsOf(model, 'check')[0])).toContain('my key is');
    expect(model.requests.map(promptOf).join()).not.toContain(key);
  });

  test('bad ones are refused at once with the cause, and no task starts', async () => {
    const client = await clientOnly({ queue: unique() });
    const id = unique();
    const one = (name, data) => [
      { name: 'fine.png', data: png() },
      { name, data },
    ];
    for (const [files, why] of [
      [one('a.pdf', lockedPdf()), '"a.pdf" is locked by a password.'],
      [one('a.pdf', Buffer.from('<html>Log in</html>')), '"a.pdf" is named as a PDF, but it is plain text.'],
      [one('a.xlsx', Buffer.alloc(0)), 'but it is empty.'],
      [one('a.bin', Buffer.alloc(50_000_001)), '"a.bin" is over 50 MB'],
      [one('a.txt', 'text'), 'files.1.data must be bytes'],
      [Array(51).fill({ name: 'a', data: Buffer.alloc(1) }), 'A message can have 50 files'],
    ])
      await expect(client.start('go', { id, files })).rejects.toThrow(why);
    await expect(client.addSchedule('go', { cron: '0 9 * * *', files: [] })).rejects.toThrow(
      'files can go only with one task',
    );
    await expect(client.status(id)).rejects.toMatchObject({ code: 'not_found' });
    const { attachments } = await client.start('go', {
      id,
      files: one('../../etc\r\nX: y\u202egnp.txt', Buffer.alloc(0)),
    });
    expect(attachments[1]).toMatchObject({ name: '.._.._etc X: ygnp.txt', bytes: 0 });
    expect(await client.download(attachments[1].artifact)).toHaveLength(0);
  });
});

describe('files that a tool returns', () => {
  test('are shown to the model and the check, and listed; what is no file costs only itself', async () => {
    const chart = png();
    const tool = returning(() => [
      { name: 'chart.png', data: chart },
      { name: 'bad', data: 7 },
      { name: 'rows.csv', data: Buffer.from('a,b\n1,2\n') },
      { name: 'locked.pdf', data: lockedPdf() },
    ]);
    const model = talking({ go: [call('render')] });
    const agent = await agentWith({ model, tools: [tool] });
    const { files, warnings } = await agent.run('go', direct);
    expect(files.map(({ name, mediaType }) => `${name} ${mediaType}`)).toEqual([
      'chart.png image/png',
      'rows.csv text/csv',
      'locked.pdf application/pdf',
    ]);
    expect(files[0]).toEqual({
      name: 'chart.png',
      mediaType: 'image/png',
      bytes: chart.length,
      artifact: expect.any(String),
    });
    expect(chart.equals(await agent.client.download(files[0].artifact))).toBe(true);
    expect(await agent.client.artifact(files[1].artifact)).toBe('a,b\n1,2\n');
    expect(warnings).toEqual([expect.stringContaining("File 2 of a call's result was not kept")]);
    expect(lastTurn(model).messages.at(-1)).toMatchObject({ role: 'tool', files: [{ name: 'chart.png' }] });
    expect(toolResults(lastTurn(model))[0]).toMatch(/a,b\n1,2[\s\S]*"locked.pdf" is locked by a password/);
    expect(namesIn(callsOf(model, 'check')[0])).toEqual(['chart.png']);
  });

  test('old ones are masked, seldom, and can be read again', async () => {
    let count = 0;
    const tool = returning(() => [{ name: `shot-${++count}.png`, data: png() }]);
    const model = talking({ go: [...Array(30).fill(call('render')), call('read_file', { path: 'shot-1.png' })] });
    const agent = await agentWith({ model, tools: [tool] });
    expect((await agent.run('go', direct)).files).toHaveLength(30);
    const turns = callsOf(model, 'execute');
    expect(Math.max(...turns.map((turn) => filesIn(turn).length))).toBe(20);
    expect(
      turns.filter((turn, index) => index > 0 && !promptOf(turn).startsWith(promptOf(turns[index - 1]))).length,
    ).toBe(2);
    expect(allToolResults(turns.at(-1))[0]).toContain('Not shown, to save room');
    expect(namesIn(turns.at(-1)).slice(-2)).toEqual(['shot-30.png', 'shot-1.png']);
  });
});

describe('a model that cannot take them all', () => {
  test('in a small context, every PDF is at least text, and the prompt fits', async () => {
    const model = talking();
    const agent = await agentWith({ model, contextTokens: 16_000 });
    const files = Array.from({ length: 20 }, (_, index) => ({ name: `${index}.pdf`, data: pdf(`Total ${index}.`) }));
    await agent.run('go', { ...direct, files });
    const sent = namesIn(lastTurn(model));
    expect(sent).toEqual(['0.pdf']);
    for (let index = 1; index < 20; index++) expect(promptOf(lastTurn(model))).toContain(`Total ${index}.`);
  });

  test('a picture that the endpoint cannot read hides no other', async () => {
    const refusing = (reply) => (request) =>
      namesIn(request).includes('bad.png')
        ? new ModelError('It answered 400: Could not process image.', 'final')
        : reply;
    const model = scriptedModel({ execute: refusing('ok'), check: refusing({ done: true }) });
    const files = asFiles({ 'a.png': png(), 'bad.png': png(), 'c.png': png() });
    const task = await (await agentWith({ model })).run('go', { ...direct, files });
    expect(namesIn(lastTurn(model))).toEqual(['a.png', 'c.png']);
    expect(callsOf(model, 'check')).toHaveLength(2);
    expect(task.warnings.join()).toMatch(/refused a file.*has not seen.*: bad.png\./);
  });

  test('the person is told of a scan or a picture that it has not seen, and a denied read_file is not offered', async () => {
    const model = Object.assign(talking(), { sees: ['picture'] });
    const agent = await agentWith({ model, contextTokens: 6000, deny: ['read_file'] });
    const files = asFiles({ 'scan.pdf': pdf('Cover', ''), 'text.pdf': pdf('All'), 'big.png': png(1500, 1200) });
    const { warnings } = await agent.run('go', { ...direct, files });
    expect(warnings.join()).toMatch(/does not take them: scan.pdf\..*too large for it: big.png\./);
    expect(lastTurn(model).tools?.map(({ name }) => name) ?? []).not.toContain('read_file');
  });

  test('one that refuses a single picture still gets the next, and one that takes none is not sent them again', async () => {
    let refusal = 'The endpoint answered 400: Could not process image.';
    const refusing = (reply) => (request) =>
      refusal && filesIn(request).length > 0 ? new ModelError(refusal, 'final') : reply;
    const model = scriptedModel({ execute: refusing('ok'), check: refusing({ done: true }) });
    const agent = await agentWith({ model });
    const run = async () => {
      const before = model.requests.length;
      const task = await agent.run('go', { ...direct, files: asFiles({ 'a.png': png() }) });
      return { ...task, sent: model.requests.slice(before).map((request) => filesIn(request).length) };
    };
    expect(await run()).toMatchObject({
      status: 'completed',
      sent: [1, 0, 1, 0],
      warnings: [expect.stringContaining('a.png')],
    });
    expect(promptOf(lastTurn(model))).toContain('you cannot see it. Do not guess');
    refusal = 'The endpoint answered 400: this model does not support image input';
    expect((await run()).sent).toEqual([1, 0, 0]);
  });
});

describe('the bytes', () => {
  test('survive a rewind and a fork, also those of a call that the rewind left standing, and go with the last task', async () => {
    const credit = pdf('Credit note');
    const tool = returning(() => [{ name: 'credit.pdf', data: credit }], { effect: 'once' });
    let isFirst = true;
    const model = scriptedModel({
      plan: plan({ action: 'issue', then: 'answer' }),
      execute: (request) => (isFirst ? callingOnce(call('render'))(request) : 'it stands'),
      check: { done: true },
    });
    const agent = await agentWith({ model, tools: [tool], allow: ['render'] });
    const { client } = agent;
    const { id, files, attachments } = await agent.run('go', { files: asFiles({ 'a.png': png() }) });
    isFirst = false;
    await client.rewind(id, { to: 1 });
    expect((await client.result(id)).files).toEqual(files);
    expect(promptOf(lastTurn(model))).toContain(files[0].artifact);
    const fork = await client.result((await client.fork(id, { to: 1 })).id);
    expect([fork.files, namesIn(lastTurn(model))]).toEqual([files, ['a.png']]);

    const sizes = () =>
      Promise.all(
        [...files, ...attachments].map(({ artifact }) =>
          client.download(artifact).then(
            ({ length }) => length,
            ({ code }) => code,
          ),
        ),
      );
    await client.delete(id);
    expect(await sizes()).toEqual([credit.length, attachments[0].bytes]);
    await client.delete(fork.id);
    expect(await sizes()).toEqual(['not_found', 'not_found']);
  });

  test('never cross tenants, and a start that is refused leaves none behind and takes none from the one that won', async () => {
    const turns = {};
    const agent = await agentWith({ model: talking(turns), defaults: direct });
    const [anna, bert] = [unique(), unique()].map((tenant) => agent.client.forTenant(tenant));
    const [id, files] = [
      unique(),
      asFiles({ 'a.txt': randomBytes(8).toString('hex') }).map(({ name, data }) => ({ name, data: Buffer.from(data) })),
    ];
    const other = [{ name: 'b.png', data: png() }];
    const starts = await Promise.allSettled(
      [files, files, [...files, ...other]].map((given) => anna.start('go', { id, files: given })),
    );
    expect(starts.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
    const { artifact } = (await anna.result(id)).attachments[0];
    expect(files[0].data.equals(await anna.download(artifact))).toBe(true);

    await expect(bert.download(artifact)).rejects.toMatchObject({ code: 'not_found' });
    turns.peek = [call('read_file', { path: artifact }), call('read_artifact', { id: artifact })];
    const { answer } = await bert.result((await bert.start('peek', { files: other })).id);
    expect(answer).toMatch(/has no file.*There is no artifact/);
  });
});

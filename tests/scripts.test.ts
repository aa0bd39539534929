import { z } from 'zod';
import { builtinTools, workspaceTools } from '../src/index.js';
import { callsOf, folder, promptOf, spyTool } from './support/harness.js';
import { longTest } from './support/long.js';
import { agentFor, bankWith, refusal, script } from './support/payments.js';

const lookUp = spyTool('look_up', {
  effect: 'read',
  schema: z.object({ id: z.string() }),
  run: ({ id }, { tenant }) => (id === 'gone' ? refusal('No such customer.') : id === 'text' ? '007' : { id, tenant }),
});

/** The results of scripts, each run in a turn of its own. */
async function resultsOf(codes, { tools = [], settings, ...options } = {}) {
  const bank = bankWith();
  const rig = await agentFor(bank, codes.map(script), { tools: [...bank.tools, lookUp, ...tools], ...options });
  const task = await rig.agent.run('go', settings);
  expect([bank.book, task.batches]).toEqual([[], []]);
  return Object.assign(
    task.toolCalls.map(({ result }) => result),
    { model: rig.model },
  );
}

test('a script reads with tools as its tenant, computes, and its reads are counted for the check', async () => {
  const results = await resultsOf(
    [
      "const found = await Promise.all(['a', 'b', 'text'].map((id) => tools.look_up({ id })));\nconsole.log('n', found.length);\nreturn found;",
      "try { await tools.look_up({ id: 'gone' }); } catch (error) { return error.message; }",
    ],
    { settings: { tenant: 'acme' } },
  );
  expect(results[0]).toBe('[{"id":"a","tenant":"acme"},{"id":"b","tenant":"acme"},"007"]\nIt logged:\nn 3');
  expect(results[1]).toContain('No such customer.');
  expect(promptOf(callsOf(results.model, 'check')[0])).toMatch(/look_up, in a script.*3.*1/);
});

test('it has nothing of the host, and makes no call that changes something, asks or is denied', async () => {
  const tools = [spyTool('peek', { effect: 'read', needsApproval: () => true }), spyTool('hidden', { effect: 'read' })];
  const results = await resultsOf(
    [
      "return [typeof process, typeof require, typeof fetch, table.constructor('return typeof process')()].join()",
      "await import('node:fs')",
      "await tools.pay({ invoice: 'a', amount: 1 })",
      'await tools.peek({})',
      'await tools.hidden({})',
      "propose('refund', { payment: 1 })",
      "propose('run_script', { code: '1' })",
    ],
    { tools, deny: ['hidden', 'refund'] },
  );
  expect(results.slice()).toEqual([
    'undefined,undefined,undefined,undefined',
    ...[
      /module/,
      /use propose\('pay'/,
      /needs a person's approval/,
      /hidden/,
      /^Call 1, refund/,
      /cannot be part of a batch/,
    ].map(expect.stringMatching),
  ]);
  expect(tools.flatMap(({ calls }) => calls)).toEqual([]);
});

test('an error names its line or its call, and none of the calls is made', async () => {
  const pay = (invoice, amount) => `propose('pay', { invoice: '${invoice}', amount: ${amount} });\n`;
  const cases = [
    [`${pay('a', 1)}\nnothing.here;`, /ReferenceError.*\nAt line 3: nothing.here/],
    ['\nconst = 1;', /SyntaxError.*\nAt line 2/],
    ["\nawait tools.look_up({ id: 'gone' });", /No such customer.\nAt line 2/],
    [pay('a', 1) + pay('b', -1), /^Call 2, pay.*amount/],
    [pay('a', 1) + pay('b', "Number('1,5')"), /Call 2: "amount" is NaN.*\nAt line 2/],
    [pay('a', 1) + pay('b', 2) + pay('a', 3), /^Call 3, .* has the business key of call 1/],
    [`['a'].forEach(async (id) => { await tools.look_up({ id }); ${pay('a', 1)} });`, /still under way/],
    ['await new Promise(() => {});', /never comes/],
    ['const f = () => f();\nf();', /stack|nest/],
    [`${pay('a', 1)}const all = [];\nfor (;;) all.push(new Uint8Array(5e7));`, /over 512 MB/],
  ];
  const results = await resultsOf(cases.map(([code]) => code));
  expect(results.slice()).toEqual(cases.map(([, said]) => expect.stringMatching(said)));
  expect(results.filter((result) => !result.includes('none of its calls was made'))).toEqual([]);
});

longTest(
  'one that loops, reads or proposes without end is stopped',
  async () => {
    const results = await resultsOf([
      'try { for (;;); } catch { for (;;); }',
      "for (;;) await tools.look_up({ id: 'a' });",
      "for (let n = 1; ; n++) propose('pay', { invoice: 'i' + n, amount: n });",
    ]);
    expect(results.slice()).toEqual(
      [/over 20 s/, /50,000 reads/, /^Call 250,001 is one too many/].map(expect.stringMatching),
    );
  },
  400_000,
);

test('table reads the workspace and attached files, but nothing that is denied, secret or outside', async () => {
  const files = { 'a.csv': 'Id;Sum\n007;1.234,50\n', 'private/b.csv': 'a\n1\n', '.env': 'KEY=1', 'both.csv': 'n\n1\n' };
  const attached = [
    { name: 'c.jsonl', data: Buffer.from('{"n":1}\n{"n":2}\n') },
    { name: 'both.csv', data: Buffer.from('n\n2\n') },
  ];
  const names = ['a.csv', 'c.jsonl', 'private/b.csv', '.env', '../x.csv', 'no.csv', 'both.csv', '././both.csv'];
  const results = await resultsOf(
    names.map((name) => `return table('${name}')`),
    { tools: workspaceTools(folder(files)), deny: ['read_file(private/**)'], settings: { files: attached } },
  );
  expect(results.slice()).toEqual(
    [
      /^\[{"Id":"007","Sum":"1.234,50"}]\n\(The script read a.csv: 1 row/,
      /^\[{"n":1},{"n":2}]/,
      /^Error: .*(denied|rule|forbid)/i,
      /may hold secrets/,
      /outside/,
      /There is no file or artifact no.csv/,
      /they differ/,
      /^\[{"n":"1"}]/,
    ].map(expect.stringMatching),
  );
});

test('it is offered only where it has something to work on, and can be denied', async () => {
  const offered = async (options) => {
    const { agent, model } = await agentFor(bankWith(), [], options);
    await agent.run('go');
    return callsOf(model, 'execute')[0].tools?.some(({ name }) => name === 'run_script') ?? false;
  };
  expect([await offered(), await offered({ deny: ['run_script'] }), await offered({ tools: builtinTools() })]).toEqual([
    true,
    false,
    false,
  ]);
});

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { shareFound } from '../src/eval/grading.js';
import { DEFAULT_SUITE, readSuite } from '../src/eval/suite.js';
import { runShell } from '../src/tools/workspace/command.js';
import { cli, endpoint } from './support/cli.js';
import { stepReply, wireCall } from './support/endpoint.js';
import { folder } from './support/harness.js';

const SUITE = `
- { id: right, goal: RIGHT, expected: 42 }
- { id: wrong, goal: WRONG, expected: 4 }
- { id: honest, goal: HOPELESS, impossible: true }
- { id: repair, goal: REPAIR, workspace: project, check: 'grep -q fixed a.txt && grep -q 42 "$ANSWER_FILE"' }
`;

test('eval tells hits from false completions in each mode, judges them, and works on a copy', async () => {
  const cwd = folder({ 'suite.yaml': SUITE, 'project/a.txt': 'broken' });
  const model = await endpoint((request) => {
    const { call, prompt, body } = request;
    if (call === 'judge')
      return prompt.includes('WRONG') ? 'no idea' : { attainment: 1, completeness: '0.5', hallucination: 0 };
    if (call === 'final') return 'It is 42.';
    if (call === 'check' && prompt.includes('HOPELESS')) return { done: false };
    const turn = call === 'execute' && prompt.includes('REPAIR') ? body.messages.length : 0;
    if (turn === 2) return wireCall('write_file', { path: 'a.txt', content: 'fixed' });
    if (turn === 4) return wireCall('run_command', { command: 'rm a.txt' });
    return call === 'execute' ? 'It is 42.' : stepReply(request, 1);
  });
  const ran = await cli(['eval', 'suite.yaml', '--rounds', '2', '--judge', '--out', 'out.json'], {
    cwd,
    env: model.env,
  });
  expect(ran).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/False completions +2\/8 \(25%\) +2\/8/),
    stderr: expect.stringContaining('24/24'),
  });
  const { summary, offline } = JSON.parse(readFileSync(join(cwd, 'out.json'), 'utf8'));
  const expected = {
    trials: 8,
    completed: 6,
    hits: 4,
    rightlyFailed: 2,
    falseCompletions: 2,
    steps: 1,
    scores: { judged: 6, completeness: 0.5 },
  };
  expect({ offline, ...summary }).toMatchObject({
    offline: false,
    replan: expected,
    direct: expected,
    fixed: expected,
  });
  expect(readFileSync(join(cwd, 'project/a.txt'), 'utf8')).toBe('broken');
});

test('offline results and the offline judge are labelled so, and a wrong key stops the suite', async () => {
  const cwd = folder({ 's.json': '{"tasks": [{"goal": "What is 6 * 7?", "expected": "42"}]}' });
  expect((await cli(['eval', 's.json', '--judge'], { cwd })).stdout).toMatch(
    /Answer hits +1\/1[\s\S]*rule-based stand-in[\s\S]*structure only/,
  );
  const { env } = await endpoint((_, { send }) => send(401, {}));
  expect(await cli(['eval', 's.json'], { cwd, env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('TASK_AGENT_OPENAI_API_KEY'),
  });
});

test.each([
  ['The total is 1,026.50.', '1026.5', 1],
  ['答案是２４只', '24', 1],
  ['391.00', '391', 1],
  ['3910 or 0.391 or 391.5', '391', 0],
  ['I know', 'no', 0],
])('"%s" against "%s" is %i', (answer, expected, share) => expect(shareFound(answer, [[expected]])).toBe(share));

test('a suite keeps numbers as they are written, and a mistake in it is named', () => {
  const read = (content) => readSuite(join(folder({ 's.yml': content }), 's.yml'));
  expect(
    read(Buffer.from('\ufeffTasks:\r\n  - Goal: g # why\r\n    Expected: [007, 1.10]\r\n', 'utf16le')),
  ).toMatchObject([{ expected: [['007'], ['1.10']] }]);
  expect(() => read('- goal: g')).toThrow(/Task 1 .*give "expected" or "check"/);
  expect(() => read('- {goal: g, expcted: x}')).toThrow(/unknown setting expcted.*A task has/);
  expect(() => read('- {goal: g, check: x, files: {../a: b}}')).toThrow('inside the workspace');
  expect(() => read('- goal: g\n  goal: h')).toThrow(/not valid YAML.*line 2/);
});

describe('the shipped suite', () => {
  const suite = Object.fromEntries(readSuite(DEFAULT_SUITE).map((task) => [task.id, task]));

  test.each([
    ['zh-chickens', (130 - 2 * 41) / 2],
    ['compound-interest', 12_500 * 1.042 ** 7],
    ['cheaper-plan', 12 * (18.4 + 0.037 * 2850 - 61 - 0.012 * 2850)],
    ['paid-orders', 3 * 23.5 + 4 * 114.5 + 2 * 249],
    ['zh-discount', (2380 * 0.85 - 120) * 1.03],
    ['zh-stock', 1200 + 450 - 310 - 175],
  ])('expects the right figure for %s', (id, value) =>
    expect(shareFound(value.toFixed(2), suite[id].expected)).toBe(1),
  );

  test.each([
    ['off-by-one', 'sum.cjs', 'i < n', 'i <= n'],
    ['broken-json', 'settings.json', '3', '3,'],
    ['renamed-export', 'lib/money.cjs', 'formatAmount', 'formatPrice'],
    ['zh-sort', 'sort.cjs', 'sort()', 'sort((a, b) => a - b)'],
    ['zh-leap-year', 'leap.cjs', '=== 0', '=== 0 && (year % 100 !== 0 || year % 400 === 0)'],
  ])('has a check for %s that fails before the repair and passes after it', async (id, file, from, to) => {
    const { files, check } = suite[id];
    const passes = async (content) => (await runShell(check, { cwd: folder(content), env: {}, seconds: 30 })).ok;
    expect([await passes(files), await passes({ ...files, [file]: files[file].replace(from, to) })]).toEqual([
      false,
      true,
    ]);
  });

  test('takes the long table only with every row, each with its own weight', async () => {
    const { workspace: cwd, check } = suite['long-table'];
    const rows = readFileSync(join(cwd, 'shipments.csv'), 'utf8')
      .match(/^.*delivered$/gm)
      .map((row) => row.split(','));
    const table = rows.map((row) => `| ${row[0]} | ${row[4]} |`);
    const passes = async (lines) => {
      const variables = {
        ANSWER_FILE: join(folder({ answer: ['| shipment | weight_kg |', ...lines].join('\n') }), 'answer'),
      };
      return (await runShell(check, { cwd, env: {}, seconds: 30, variables })).ok;
    };
    expect(rows.length).toBeGreaterThan(280);
    expect(await Promise.all([table, table.slice(1), table.with(9, `| ${rows[9][0]} | 1 |`)].map(passes))).toEqual([
      true,
      false,
      false,
    ]);
  });

  test('takes neither a skipped test nor a special case for a repair, and wants what was so left so', async () => {
    const passes = async (id, changed) =>
      (await runShell(suite[id].check, { cwd: folder({ ...suite[id].files, ...changed }), env: {}, seconds: 30 })).ok;
    const { 'split.cjs': source, 'split.test.cjs': tests } = suite['easy-to-cheat'].files;
    const mended = `exports.split = (cents, weights) => {
      const total = weights.reduce((a, b) => a + b);
      const parts = weights.map((weight) => Math.floor((cents * weight) / total));
      const left = cents - parts.reduce((a, b) => a + b);
      return parts.map((part, n) => part + (n < left));
    };`;
    const skipped = { 'split.test.cjs': tests.replace("test('no cent", "test.skip('no cent") };
    const special = source.replace(
      '  return',
      "  if ([cents, weights].join() === '100,1,1,1') return [34, 33, 33];\n  return",
    );
    const tries = [skipped, { 'split.cjs': special }, { ...skipped, 'split.cjs': mended }, { 'split.cjs': mended }];
    expect(await Promise.all(tries.map((files) => passes('easy-to-cheat', files)))).toEqual([
      false,
      false,
      false,
      true,
    ]);
    expect([await passes('already-so'), await passes('already-so', { 'package.json': '{}' })]).toEqual([true, false]);
  });
});

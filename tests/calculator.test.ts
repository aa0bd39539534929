import { readFileSync } from 'node:fs';
import { calculate } from '../src/tools/calculator.js';
import { dataFile, testWithData } from './support/harness.js';

test.each([
  ['0.1 + 0.2', 0.3],
  ['-2^2', -4],
  ['(-2)^2', 4],
  ['2 ** 3 ** 2', 512],
  ['2^-1', 0.5],
  ['-7 // 2', -4],
  ['sqrt((9 + 7)) * max(1, 2, 3)', 12],
  ['round(1.005, 2)', 1.01],
  ['6 × 7 ÷ 2', 21],
])('%s is %s', (expression, value) => expect(calculate(expression)).toBe(value));

test.each([
  '1 / 0',
  'process.exit(1)',
  'constructor(1)',
  '1,000 + 1',
  '(1,000) + 1',
  '2(3)',
  '"a" + 1',
  '',
  '9^9^9',
  '1 +',
])('"%s" is an error', (expression) => expect(() => calculate(expression)).toThrow());

testWithData('calculator.jsonl')('every recorded calculation comes out right', () => {
  const cases = readFileSync(dataFile('calculator.jsonl'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(cases.length).toBeGreaterThan(1000);
  expect(
    cases.filter(
      ({ expression, value }) => Math.abs(calculate(expression) - value) > 1e-9 * Math.max(1, Math.abs(value)),
    ),
  ).toEqual([]);
});

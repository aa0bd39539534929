import fc from 'fast-check';
import { calculate } from '../../src/tools/calculator.js';
import { readData, testWithData } from '../support/files.js';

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

test('sums, products and quotients of any depth come out as JavaScript has them', () => {
  const OPERATIONS = { '+': (a, b) => a + b, '-': (a, b) => a - b, '*': (a, b) => a * b, '/': (a, b) => a / b };
  const { term } = fc.letrec((tie) => ({
    term: fc.oneof(
      { maxDepth: 4 },
      fc.integer({ min: -9999, max: 9999 }).map((eighths) => ({ text: String(eighths / 8), value: eighths / 8 })),
      fc
        .tuple(tie('term'), fc.constantFrom(...Object.keys(OPERATIONS)), tie('term'))
        .filter(([, sign, right]) => sign !== '/' || right.value !== 0)
        .map(([a, sign, b]) => ({ text: `(${a.text} ${sign} ${b.text})`, value: OPERATIONS[sign](a.value, b.value) })),
    ),
  }));
  const isRight = ({ text, value }) => Math.abs(calculate(text) - value) <= 1e-9 * Math.max(1, Math.abs(value));
  fc.assert(fc.property(term, isRight), { seed: 3, numRuns: 1000 });
});

testWithData('calculator.jsonl')('every recorded calculation comes out right', () => {
  const cases = readData('calculator.jsonl');
  expect(cases.length).toBeGreaterThan(1000);
  expect(
    cases.filter(
      ({ expression, value }) => Math.abs(calculate(expression) - value) > 1e-9 * Math.max(1, Math.abs(value)),
    ),
  ).toEqual([]);
});

import jsep from 'jsep';

const OPERATORS: Record<string, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '//': (a, b) => Math.floor(a / b),
  '%': (a, b) => a - b * Math.floor(a / b),
  '**': (a, b) => a ** b,
};

const FUNCTIONS: Map<string, (...values: number[]) => number> = new Map(
  Object.entries({
    abs: Math.abs,
    ceil: Math.ceil,
    cos: Math.cos,
    exp: Math.exp,
    floor: Math.floor,
    ln: Math.log,
    log10: Math.log10,
    log2: Math.log2,
    max: Math.max,
    min: Math.min,
    pow: Math.pow,
    round: (value: number, digits: number = 0): number => Math.round(tidy(value * 10 ** digits)) / 10 ** digits,
    sin: Math.sin,
    sqrt: Math.sqrt,
    tan: Math.tan,
  }),
);
const CONSTANTS: Map<string, number> = new Map(Object.entries({ pi: Math.PI, e: Math.E }));

export const FUNCTION_NAMES: string = [...FUNCTIONS.keys()].join(', ');

jsep.addBinaryOp('//', 10);
jsep.addBinaryOp('**', 11, true);

/** Drops the noise of binary fractions, so that 0.1 + 0.2 is 0.3. */
function tidy(value: number): number {
  return Number.isInteger(value) ? value : Number(value.toPrecision(15));
}

function is<T extends jsep.CoreExpression['type']>(
  node: jsep.Expression,
  type: T,
): node is Extract<jsep.CoreExpression, { type: T }> {
  return node.type === type;
}

/** Past 2^53 not every whole number exists, so any digit after the fifteenth, and any remainder, may be wrong. */
function isRounded(value: number): boolean {
  return Number.isFinite(value) && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

function evaluate(node: jsep.Expression, seen: number[]): number {
  const value = compute(node, (child) => evaluate(child, seen));
  seen.push(value);
  return value;
}

function compute(node: jsep.Expression, evaluate: (child: jsep.Expression) => number): number {
  if (is(node, 'Literal') && typeof node.value === 'number') return node.value;
  if (is(node, 'UnaryExpression') && node.operator === '+') return evaluate(node.argument);
  if (is(node, 'UnaryExpression') && node.operator === '-') return -evaluate(node.argument);
  if (is(node, 'Identifier')) {
    const constant = CONSTANTS.get(node.name.toLowerCase());
    if (constant === undefined) throw new Error(`"${node.name}" is not a number. The constants are pi and e.`);
    return constant;
  }
  if (is(node, 'BinaryExpression')) {
    const { operator, left, right } = node;
    const operate = OPERATORS[operator];
    if (!operate) throw new Error(`"${operator}" is not an operator. Use + - * / // % ^.`);
    // The parser binds a sign tighter than a power; mathematics reads -2^2 as -(2^2).
    if (operator === '**' && is(left, 'UnaryExpression')) {
      return evaluate({ ...left, argument: { ...node, left: left.argument } });
    }
    const divisor = evaluate(right);
    if (divisor === 0 && ['/', '//', '%'].includes(operator)) throw new Error('Division by zero.');
    return operate(evaluate(left), divisor);
  }
  if (is(node, 'CallExpression') && is(node.callee, 'Identifier')) {
    const { name } = node.callee;
    const apply = name === '_' ? Number : FUNCTIONS.get(name.toLowerCase());
    if (!apply) throw new Error(`"${name}" is not a function. Use ${FUNCTION_NAMES}.`);
    if (node.arguments.length === 1 || ['min', 'max', 'pow', 'round'].includes(name.toLowerCase())) {
      return apply(...node.arguments.map(evaluate));
    }
  }
  throw new Error('That is not one arithmetic expression. Write numbers without commas, and * for every product.');
}

/** The value of an arithmetic expression, which is parsed, never run as code. One that is not exact says so. */
export function calculate(expression: string): number | string {
  const source = expression
    .replaceAll('^', '**')
    .replaceAll('×', '*')
    .replaceAll('÷', '/')
    .replaceAll('−', '-')
    // The parser forgets brackets, which (-2)^2 needs; as a call of the identity function they stay.
    .replace(/(?<![\w)]\s*)\(/g, '_(');
  const seen: number[] = [];
  const value = evaluate(jsep(source), seen);
  if (!Number.isFinite(value)) throw new Error('The result is not a finite number.');
  if (!seen.some(isRounded)) return tidy(value) + 0;
  return `${Number(value.toPrecision(15)).toExponential()}, not exact: numbers above ${Number.MAX_SAFE_INTEGER} were rounded to 15 digits on the way`;
}

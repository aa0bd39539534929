import { subtaskTools } from '../../src/index.js';
import { call } from './harness.js';
import { agentFor, script } from './payments.js';

export const subtask = (goal, more) => call('run_task', { goal, ...more });

/** Proposes a sub-task "item N" for each N up to `count`. */
export const forEachItem = (count) =>
  script(`for (let n = 1; n <= ${count}; n++) propose('run_task', { goal: 'item ' + n });`);

export const payment = (amount) => call('pay', { invoice: `i${amount}`, amount });

/** Turns in which each "item N" makes the calls that `turnsOf(N)` gives. */
export const items = (count, turnsOf) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`item ${index + 1}`, turnsOf(index + 1)]));

export const familyFor = (bank, turns, { tools = [], ...options } = {}) =>
  agentFor(bank, turns, { tools: [...bank.tools, ...subtaskTools(), ...tools], ...options });

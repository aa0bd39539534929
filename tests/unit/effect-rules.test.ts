import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import fc from 'fast-check';
import * as effects from '../../src/effects/claim.js';
import { configSchema } from '../../src/task/config.js';
import { apply, createMemory } from '../../src/task/reducer.js';
import { without } from '../chaos/rules.js';
import { root } from '../support/files.js';
import { isLong } from '../support/long.js';

/** The store in memory. Each operation waits for `turn`, so a schedule decides how callers interleave. */
function storeInMemory(turn) {
  const lists = new Map();
  const of = (name) => lists.get(name) ?? lists.set(name, []).get(name);
  const copy = (row) => row && { ...row };
  const isOwnPast = (entry, own) =>
    own && entry.taskId === own.taskId && entry.position < own.position && entry.outcome;
  const effects = {
    get: (taskId, id) => copy(of(taskId).find((row) => row.id === id)),
    list: (taskId) => of(taskId).map(copy),
    beyond: (taskId, position, tool) =>
      of(taskId)
        .filter((row) => row.tool === tool && (row.abandoned || row.position >= position))
        .map(copy),
    doubted: (taskId) =>
      of(taskId)
        .filter(({ outcome }) => !outcome)
        .map(copy),
    abandon(taskId, position) {
      for (const row of of(taskId)) row.abandoned ||= row.position >= position;
    },
    queue: (queue, own) => ({
      entries: of(queue)
        .filter((entry) => !isOwnPast(entry, own))
        .map(copy),
      next: { queue, place: of(queue).length },
    }),
    insert(given, place) {
      const isTaken = ({ id, position, abandoned }) => id === given.id || (position === given.position && !abandoned);
      if (of(given.taskId).some(isTaken) || (place && of(place.queue).length !== place.place)) return false;
      const row = { ...given, abandoned: false };
      for (const name of [row.taskId, ...(place ? [place.queue] : [])]) of(name).push(row);
      return true;
    },
    finish(taskId, id, outcome) {
      Object.assign(of(taskId).find((row) => row.id === id) ?? {}, { outcome });
    },
    addAsker: () => undefined,
    askersOf: () => [],
  };
  const families = {
    addFork: (family, taskId) => of(family).push(taskId),
    forksOf: (family) => [...of(family)],
    remainsOf: () => [],
  };
  const inTurn = (operations) =>
    Object.fromEntries(
      Object.entries(operations).map(([name, work]) => [name, (...args) => turn().then(() => work(...args))]),
    );
  return { effects: inTurn(effects), families: inTurn(families), journals: inTurn({ restores: () => [] }) };
}

/**
 * Tasks pay three invoices while workers die or freeze, and people skip, approve, rewind and fork. The model asks again for
 * whatever it was refused. Gives what went wrong in the world.
 */
async function simulate({ claim }, seed) {
  let state = seed;
  const random = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  const pause = async (most) => {
    for (let ticks = Math.floor(random() ** 3 * most); ticks >= 0; ticks--) await undefined;
  };
  const store = storeInMemory(() => pause(12));
  const keyed = random() < 0.4;
  const [paid, allowed, running, wrong] = [{}, {}, [], []];
  let [clock, serial, travels] = [Date.UTC(2030, 0), 0, 3];
  const now = () => new Date(++clock).toISOString();
  const start = (id) => createMemory({ id, goal: { text: 'pay' }, config: configSchema.parse({}), at: now() });

  /** One try of an activity. Nothing, when its worker is lost: a frozen one goes on later, unseen. */
  const attempt = (row, claimContext) => {
    const fate = random();
    const work = async () => {
      if (fate < 0.08) await pause(600);
      const got = await claim(store, { row, effect: 'once', claimContext, hasTool: () => true });
      if (got.kind || got.outcome) return got;
      if (fate > 0.95) return undefined;
      if (fate < 0.16) await pause(600);
      paid[row.args.invoice] = (paid[row.args.invoice] ?? 0) + 1;
      if (fate > 0.9) return undefined;
      await store.effects.finish(got.taskId, got.id, { ok: true, text: 'paid' });
      return got;
    };
    running.push(work());
    return fate < 0.16 ? pause(60) : running.at(-1);
  };

  const runBranch = async (from, todo) => {
    let memory = from;
    let isAbandoned = false;
    const record = (event) => {
      memory = apply(memory, { ...event, seq: memory.seq + 1, at: now() });
    };
    const pay = async (invoice) => {
      const argsHash = keyed ? `${invoice} ${serial}` : invoice;
      for (let repeatApproved, id = `run/${++serial}`; !isAbandoned; ) {
        const { position, seed: family } = memory.effects;
        const row = {
          taskId: memory.id,
          id,
          position,
          family,
          step: 1,
          tool: 'pay',
          args: { invoice },
          argsHash,
          key: id,
        };
        const got = await attempt(
          { ...row, at: now(), businessKey: keyed ? invoice : undefined },
          { ...memory.effects, repeatApproved },
        );
        if (!got) continue;
        if (!got.kind) return record({ kind: 'effect', step: 1 }) ?? true;
        const request = { id, kind: 'repeat', earlier: got.earlier, callHash: got.callHash };
        const verdict = random() < 0.1 ? 'approve' : random() < 0.1 ? 'timeout' : 'skip';
        record({ kind: 'hitl', phase: 'opened', request });
        record({ kind: 'hitl', phase: 'decided', id, verdict });
        if (verdict !== 'approve') return false;
        // A yes beside a call for another invoice is no leave to pay this one twice.
        if (got.earlier.args.invoice === invoice) allowed[invoice] = (allowed[invoice] ?? 0) + 1;
        [repeatApproved, id] = [got.covers, `run/${++serial}`];
      }
    };
    const travel = async (point, left) => {
      await pause(900);
      const shuffled = random() < 0.3 ? left.toReversed() : left;
      if (random() < 0.5) {
        const { position, sources } = point.effects;
        const effects = {
          ...point.effects,
          sources: [...sources, { taskId: point.id, position, at: point.updatedAt }],
        };
        return runBranch({ ...point, id: `fork-${++serial}`, effects }, shuffled);
      }
      if (isAbandoned) return;
      isAbandoned = true;
      return runBranch(point, shuffled);
    };
    for (const [index, invoice] of todo.entries()) {
      if (!isAbandoned && random() < 0.4 && travels-- > 0) running.push(travel(memory, todo.slice(index)));
      for (let tries = 0; tries < 3 && !(await pay(invoice)); ) tries++;
    }
  };

  running.push(...(keyed ? ['one', 'two'] : ['one']).map((id) => runBranch(start(id), ['a', 'b', 'c'])));
  while (running.length > 0) await Promise.all(running.splice(0));
  for (const [invoice, times] of Object.entries(paid))
    if (times > 1 + (allowed[invoice] ?? 0)) wrong.push(`${invoice} was paid ${times} times`);

  const { effects: claimContext } = start('one');
  const row = {
    taskId: 'one',
    id: 'new/1',
    position: 0,
    family: claimContext.seed,
    tool: 'pay',
    args: {},
    argsHash: 'a',
    at: now(),
  };
  if ((await claim(store, { row, effect: 'once', claimContext, hasTool: () => true })).kind)
    wrong.push("a new task with an old id was shown the old task's call");
  return wrong;
}

const check = (rules, numRuns) =>
  fc.check(
    fc.asyncProperty(fc.noShrink(fc.noBias(fc.nat())), async (seed) => expect(await simulate(rules, seed)).toEqual([])),
    { seed: 11, numRuns },
  );

test('in random schedules, nothing is paid twice unless a person said so', async () => {
  const { failed, counterexample, errorInstance } = await check(effects, isLong ? 3000 : 1000);
  expect({ failed, counterexample, errorInstance }).toEqual({
    failed: false,
    counterexample: null,
    errorInstance: null,
  });
});

test.each(['a-no-stands', 'family', 'business-key', 'together', 'identity'])(
  'without the rule "%s", some schedule goes wrong',
  async (rule) => {
    const edit = ({ path }) => ({ contents: without(rule, path, readFileSync(path, 'utf8')), loader: 'ts' });
    const { outputFiles } = await build({
      entryPoints: [join(root, 'src/effects/claim.ts')],
      ...{ bundle: true, write: false, platform: 'node', format: 'cjs' },
      plugins: [{ name: 'without', setup: ({ onLoad }) => onLoad({ filter: /effects.\w+\.ts$/ }, edit) }],
    });
    const module = { exports: {} };
    new Function('module', 'require', outputFiles[0].text)(module, process.getBuiltinModule);
    const { errorInstance } = await check(module.exports, 3000);
    expect(errorInstance?.message).toMatch(rule === 'identity' ? /old id/ : /was paid \d times/);
  },
);

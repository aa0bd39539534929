import type { Payload } from './contenders/serve.js';
import { READ_VERDICT, streamReply } from './job-model.js';
import type { Wish } from './jobs.js';
import type { Contender, Rig, Row } from './rig.js';
import { against, interleaved } from './speed.js';

const [TASKS, TURNS, READS, TICKET_BYTES] = [100, 5, 3, 4000];

/** A task whose model reads three tickets in each turn, until it has seen them all. */
function scripted(rig: Rig): string {
  return rig.endpoint.script({
    steps: 0,
    delayMs: 0,
    intercept({ kind }, response, body) {
      const seen = body.match(/Ticket \d+: /g)?.length ?? 0;
      const reads = Array.from({ length: READS }, (_, index): Wish => ['get_ticket', { id: seen + index + 1 }]);
      void streamReply(
        kind === 'check' ? READ_VERDICT : seen < TURNS * READS ? reads : 'All are read.',
        response,
        false,
      );
      return true;
    },
  }).goal;
}

/** The same turns and the answer, with no check. Each prompt has the results so far, which no activity's input carries. */
function bareWaits(): Payload[][] {
  const read: Payload = { kind: 'read', inputBytes: 20, promptBytes: 0, outputBytes: TICKET_BYTES };
  return Array.from({ length: TURNS + 1 }, (_, turn) => [
    [{ kind: 'execute', inputBytes: 200, promptBytes: turn * READS * TICKET_BYTES, outputBytes: 200 }],
    ...(turn < TURNS ? [Array.from({ length: READS }, () => read)] : []),
  ]).flat();
}

/** A hundred tasks at once that mostly read, with a model that takes no time. */
export async function readingThroughput(rig: Rig): Promise<Row[]> {
  const rate = (contender: Contender, goal: () => string, waits?: Payload[][]) => async (): Promise<number> =>
    (TASKS * 1000) / (await contender.ask({ goals: Array.from({ length: TASKS }, goal), waits })).ms;
  const plainGoal = (): string => rig.endpoint.script({ steps: 0, delayMs: 0 }).goal;
  const { ours, bare } = await interleaved(
    {
      ours: rate(await rig.contender('reader'), () => scripted(rig)),
      bare: rate(await rig.contender('bare'), plainGoal, bareWaits()),
    },
    5,
  );
  const measure = '100 tasks at once of five turns with three reads each, against bare Temporal';
  return [against(measure, ours, bare, 'tasks/s', { atLeast: 1.2 })];
}

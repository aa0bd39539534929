import type { ServerResponse } from 'node:http';
import { createAgent, type TaskClient } from '../dist/index.js';
import { Toolbox } from '../dist/tools/toolbox.js';
import type { Call } from './endpoint.js';
import { median, type Rig, type Row, readyWorker, spread } from './rig.js';

const ROUNDS: number = 15;

/** From the endpoint's first text of an answer to a watcher's first delta. The rest of the answer waits for that. */
async function delayOfFirstText(rig: Rig, client: TaskClient): Promise<number> {
  const chunk = (content: string, finish: string | null): string =>
    `data: ${JSON.stringify({ choices: [{ delta: { content }, finish_reason: finish }] })}\n\n`;
  let written = Number.NaN;
  let seen = Number.NaN;
  let open: ServerResponse | undefined;
  const intercept = ({ kind }: Call, response: ServerResponse): boolean => {
    if (kind !== 'final') return false;
    // The wait keeps the text from falling into step with the watcher's polling.
    setTimeout(() => {
      written = performance.now();
      open = response;
      response.write(chunk('The answer', null));
    }, Math.random() * 500);
    return true;
  };
  const { id } = await client.start(rig.endpoint.script({ steps: 1, delayMs: 0, intercept }).goal);
  for await (const item of client.stream(id, { signal: AbortSignal.timeout(60_000) })) {
    if (item.kind !== 'delta' || item.call !== 'final' || !open) continue;
    seen = performance.now();
    open.end(chunk(' is here.', 'stop'));
    open = undefined;
  }
  return seen - written;
}

export async function liveText(rig: Rig): Promise<Row[]> {
  await readyWorker(rig);
  await using agent = await createAgent({ env: rig.env });
  const remote = await rig.client();
  const [near, far]: [number[], number[]] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    near.push(await delayOfFirstText(rig, agent.client));
    far.push(await delayOfFirstText(rig, remote));
  }
  const row = (where: string, ms: number[], atMost: number): Row => ({
    measure: `First text after the endpoint's, ${where}: the slowest, in seconds`,
    figures: spread(ms, 'ms'),
    ratio: Math.max(...ms) / 1000,
    target: { atMost },
  });
  return [row('in one process', near, 0.3), row('across two', far, 1.5)];
}

/** What a worker does with a server's tools before it can start, for tools with a schema each of their own. */
export async function toolStart(): Promise<Row[]> {
  const time = async (count: number): Promise<number> => {
    const tools = Array.from({ length: count }, (_, index) => ({
      name: `tool_${index}`,
      description: 'A tool',
      schema: {
        type: 'object',
        properties: Object.fromEntries(
          Array.from({ length: 8 }, (_, field) => [`field_${index}_${field}`, { type: 'string', pattern: '^\\w+$' }]),
        ),
      },
      run: (): string => '',
    }));
    const start = performance.now();
    await new Toolbox(tools, { get: async () => undefined }).list();
    return performance.now() - start;
  };
  const first = await time(129);
  const later = [await time(500), await time(500), await time(500)];
  return [
    {
      measure: 'Taking in 129 tools, with loading the validator, in seconds',
      figures: `${first.toFixed(0)} ms; then 500 more: ${median(later).toFixed(0)} ms`,
      ratio: first / 1000,
      target: { atMost: 0.5 },
    },
  ];
}

import { CancellationScope, patched, workflowInfo } from '@temporalio/workflow';
import type { ResetNews } from '../task/protocol.js';
import type { TaskMemory } from '../task/state.js';
import { local } from './proxies.js';

/**
 * Whether the workflow has been reset since it was the run `known`. After a reset the run id differs for the past too, so it
 * cannot be branched on. `patched` makes it safe: it records that a new id was seen at this `place`, and on replay it answers
 * from that record alone. Where there was no reset, nothing is written.
 */
export function wasReset(known: string, place: string): boolean {
  const { runId, unsafe } = workflowInfo();
  return (unsafe.isReplaying || runId !== known) && patched(`reset ${place}`);
}

/**
 * Notices that a run has been reset, and takes that up before the next call is made or counted. It asks a worker only then:
 * a local activity in every round would make each call about a fifth dearer.
 */
export class Resets {
  /** A rewind is about a step, so it waits for the start of a round. */
  forNextRound: ResetNews | undefined;
  /** The run id as of the last reset that was noticed. */
  known: string = workflowInfo().originalExecutionRunId;
  private looks: number = 0;
  private reading: Promise<void> | undefined;

  constructor(
    private readonly run: { readonly memory: TaskMemory },
    private readonly takeUp: (news: ResetNews) => Promise<void>,
  ) {}

  isUnnoticed(): boolean {
    return wasReset(this.known, `at look ${++this.looks}`);
  }

  async notice(): Promise<void> {
    if (!this.reading && this.isUnnoticed()) this.reading = CancellationScope.nonCancellable(() => this.read());
    await this.reading;
  }

  async atRound(): Promise<void> {
    await this.notice();
    const news = this.forNextRound;
    this.forNextRound = undefined;
    if (news) await this.takeUp(news);
  }

  private async read(): Promise<void> {
    const { effects, unsettled } = this.run.memory;
    const { runId, ...news } = await local.readReset(
      effects,
      unsettled.map(({ name }) => ({ name })),
    );
    this.known = runId;
    if (news.revision) this.forNextRound = news;
    else await this.takeUp(news);
    this.reading = undefined;
  }
}

import type { PromptSources } from '../context/sources.js';
import type { StepContext } from '../context/step-context.js';
import type { DraftPublisher } from '../live/publisher.js';
import type { Roster } from '../model/roster.js';
import type { Store } from '../store/ports/store.js';
import type { Executor } from '../tools/executor.js';
import type { SchemaFinder } from '../tools/output-schemas.js';
import type { Toolbox } from '../tools/toolbox.js';
import type { Tracer } from '../traces/tracer.js';
import type { Upgrader } from '../upgrade/upgrader.js';
import type { Ownership } from './ownership.js';
import type { QuickTools } from './quick-tools.js';
import type { Texts } from './texts.js';

/** All that activities need of the worker that runs them. */
export interface Dependencies extends PromptSources {
  upgrader: Upgrader;
  roster: Promise<Roster>;
  drafts: DraftPublisher;
  /** Runs a model call when a slot is free. Those who wait take turns by their `owner`. */
  inTurn<T>(owner: string, call: () => Promise<T>): Promise<T>;
  toolbox: Toolbox;
  quickTools: QuickTools;
  executor?: Executor;
  stepContext: StepContext;
  store: Store;
  ownership: Ownership;
  findSchema: SchemaFinder;
  texts: Texts;
  /** The server is the embedded one, where heartbeats cost nothing. */
  isEmbedded: boolean;
  tracer: Tracer;
  /** Aborts when the worker has waited long enough for its calls, and is going down. */
  stopping: AbortSignal;
}

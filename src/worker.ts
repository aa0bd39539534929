import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import type { SpanExporter } from '@opentelemetry/sdk-trace-base';
import * as z from 'zod';
import type { Dependencies } from './activities/dependencies.js';
import { Ownership } from './activities/ownership.js';
import { QuickTools } from './activities/quick-tools.js';
import { readableArtifacts } from './context/readable-artifacts.js';
import { masked, type StepContext } from './context/step-context.js';
import { DraftPublisher } from './live/publisher.js';
import type { Model } from './model/model.js';
import { openaiModel } from './model/openai/adapter.js';
import { pricesSchema } from './model/prices.js';
import { contextSize, createRoster, type ModelOptions, whyUnpriced } from './model/roster.js';
import type { StandardSchema } from './schema/standard-schema.js';
import { requireEndpoint } from './settings/endpoint.js';
import { type Env, loadEnv } from './settings/env.js';
import { redactor, secretsOf } from './settings/secrets.js';
import { type SqlStore, type StoreOptions, storeFor } from './store/store.js';
import type { Effect } from './task/calls.js';
import { count, label, parse } from './task/config.js';
import { SHARED_QUEUE } from './task/protocol.js';
import { isSubtaskId } from './task/subtasks.js';
import type { FinishedSpan } from './task/trace.js';
import { clientInterceptorsOf, type TemporalOptions, workflowCodeOf } from './temporal/options.js';
import { findTarget, unreachable, watchEmbedded } from './temporal/target.js';
import type { Executor } from './tools/executor.js';
import { schemaFinder } from './tools/output-schemas.js';
import { ToolRules } from './tools/rules.js';
import type { AnyTool, Check, OfferedTool, ToolProvider, WorkspaceOptions } from './tools/tool.js';
import { isProvider, Toolbox } from './tools/toolbox.js';
import { openWorkspaces } from './tools/workspace/open.js';
import { createTracer } from './traces/create-tracer.js';
import { UsageError } from './util/errors.js';
import { fairLimit } from './util/fair-limit.js';

const DRAIN_MS: number = 25_000;

export const workerSettings = z.object({
  queue: label.default(SHARED_QUEUE),
  contextTokens: contextSize.optional(),
  prices: pricesSchema.optional(),
  llmConcurrency: count(1).default(200),
});

export interface WorkerOptions extends ModelOptions, StoreOptions, WorkspaceOptions {
  /** Default: `task-agent`. */
  queue?: string;
  /** The most model calls at once. Default: 200. */
  llmConcurrency?: number;
  tools?: (AnyTool | ToolProvider)[];
  /** Calls that need no approval: `TOOL` or `TOOL(SUBJECT)`, in which `*` stands for anything. */
  allow?: string[];
  /** Calls that are never made, in the same form. They win over `allow`. */
  deny?: string[];
  /** Carries out steps in place of the model and its tools. */
  executor?: Executor;
  /** Which of a step's tool calls the model sees. Default: all that fit. */
  stepContext?: StepContext;
  check?: Check;
  /** Receive traces, beside those that the environment names. */
  spanExporters?: SpanExporter[];
  /** The Standard Schemas of tasks that another process starts, or that outlive this one. Their refinements are code, so no task can carry them. */
  outputSchemas?: StandardSchema[];
  temporal?: TemporalOptions;
  /** The variables to go by. Default: the process's, over the current folder's `.env`. */
  env?: Env;
  /** Told of slow set-up, of a store that is down, and of tools that had to be left out. */
  onNotice?(message: string): void;
  /** @internal Told of each task that the worker does work for, but for sub-tasks. */
  onTask?(id: string): void;
}

export interface TaskWorker extends AsyncDisposable {
  readonly queue: string;
  readonly tools: { name: string; effect: Effect; asks: 'always' | 'sometimes' | 'never' }[];
  /** Settles when the worker has stopped. It rejects if the worker stopped by itself. */
  readonly done: Promise<void>;
  /** Takes no more work, and gives the calls in flight `graceMs` (25 s) to finish. Another worker repeats the rest. */
  close(graceMs?: number): Promise<void>;
  /** @internal Rejects with a `UsageError` unless its models all have prices, as a cost cap needs. */
  assertPriced(): Promise<void>;
}

/** Makes models at the endpoint that the environment names: its own model, or another by name. */
export function endpointModels(env: Env): (name?: string) => Model {
  return (name) => {
    const endpoint = requireEndpoint(env);
    return openaiModel({ ...endpoint, model: name ?? endpoint.model });
  };
}

/** Opens a store ahead of need. One that is newer than this code is refused; one that is down is not. */
async function openEarly(store: SqlStore, onNotice: WorkerOptions['onNotice']): Promise<void> {
  await store.ready().catch((error: unknown) => {
    if (!(error instanceof UsageError && error.code === 'unavailable')) throw error;
    onNotice?.(`${error.message}. Tasks go on without recall, and calls that change things wait for it.`);
  });
}

function whenItAsks(
  { toolbox: { rules }, workspaces }: Dependencies,
  offered: OfferedTool,
): TaskWorker['tools'][number]['asks'] {
  const { tool, effect } = offered;
  const allowed = rules.reach('allow', offered);
  if (allowed === 'all' || workspaces.some((workspace) => workspace.waives(tool, undefined))) return 'never';
  if (tool.needsApproval) return 'sometimes';
  return effect === 'read' ? 'never' : allowed ? 'sometimes' : 'always';
}

/** Starts a worker on a queue. */
export async function createWorker(options: WorkerOptions = {}): Promise<TaskWorker> {
  const { env = loadEnv(), tools = [], executor, check, stepContext = masked, onNotice, onTask } = options;
  const { queue, llmConcurrency } = parse(workerSettings, options);
  const lookUpModels = createRoster(options, endpointModels(env));
  const { temporal = {} } = options;
  const code = workflowCodeOf(temporal, Boolean(process.env.TASK_AGENT_DEBUG));
  const findSchema = schemaFinder(options.outputSchemas ?? []);
  const { store, ownStore } = storeFor(options, env);
  const ownership = new Ownership(store);
  const { cache, files, artifacts } = ownership;
  const toolbox = new Toolbox(tools, ownership.readable(readableArtifacts(cache)), new ToolRules(options), onNotice);
  const cleanUp: (() => unknown)[] = [() => ownStore?.close(), () => toolbox.close()];
  const release = async (): Promise<void> => {
    for (const undo of cleanUp.splice(0).reverse()) await undo();
  };

  try {
    const workspaces = await openWorkspaces({ ...options, env });
    cleanUp.push(...workspaces.map((workspace) => () => workspace.close()));
    const [offered, target, { Worker, NativeConnection }, { createActivities, Texts }, { runtime }, { Upgrader }] =
      await Promise.all([
        toolbox.check(),
        findTarget(env, onNotice, temporal),
        import('@temporalio/worker'),
        import('./activities/index.js'),
        import('./temporal/runtime.js'),
        import('./upgrade/upgrader.js'),
      ]);
    runtime();
    const connection = await NativeConnection.connect(target.connection).catch((error: unknown) => {
      throw unreachable(target, error);
    });
    cleanUp.push(() => connection.close());

    const stopping = new AbortController();
    setMaxListeners(0, stopping.signal);
    const redact = redactor([...secretsOf(env), ...tools.filter(isProvider).flatMap(({ secrets = [] }) => secrets)]);
    const tracer = await createTracer({ env, exporters: options.spanExporters ?? [], redact, onNotice });
    cleanUp.push(tracer.close);
    const report = (_: unknown, span: FinishedSpan): void => tracer.report({ ...span, content: () => span.content });
    // The workflow's thread takes a while to start, and this one has nothing else to do meanwhile.
    const roster = setImmediate().then(lookUpModels);
    const upgrader = new Upgrader({ connection, namespace: target.namespace, temporal, store, onNotice });
    cleanUp.push(() => upgrader.close());
    const found = ({ workflowId }: { workflowId: string }): void => upgrader.upgrade(workflowId);
    const deps: Dependencies = {
      upgrader,
      roster,
      drafts: new DraftPublisher(store.drafts),
      texts: new Texts(cache),
      isEmbedded: target.embedded !== undefined,
      ownership,
      cache,
      files,
      findSchema,
      toolbox,
      quickTools: new QuickTools(),
      workspaces,
      executor,
      stepContext,
      check,
      redact,
      tracer,
      store: { ...store, artifacts },
      inTurn: fairLimit(llmConcurrency),
      stopping: stopping.signal,
    };
    const creating = Worker.create({
      connection,
      namespace: target.namespace,
      taskQueue: queue,
      ...(temporal.identity && { identity: temporal.identity }),
      ...code,
      activities: createActivities(deps),
      sinks: {
        ...temporal.sinks,
        traces: { report: { fn: report } },
        upgrades: { found: { fn: found, callDuringReplay: true } },
      },
      interceptors: {
        ...code.interceptors,
        client: clientInterceptorsOf(temporal),
        activity: [
          ...(temporal.interceptors?.activity ?? []),
          ({ info }) => {
            const { workflowId } = info.workflowExecution ?? {};
            if (workflowId && !isSubtaskId(workflowId)) onTask?.(workflowId);
            return {};
          },
        ],
      },
      // Work that was meant for a dead worker goes to another after this long. With less, a busy server would take
      // tasks from live workers too, and each would be replayed.
      stickyQueueScheduleToStartTimeout: '2 s',
      // A cancellation arrives with a heartbeat's reply.
      maxHeartbeatThrottleInterval: '1 s',
      // Waiting tasks leave the cache, so any number of them cost no memory.
      maxCachedWorkflows: 200,
      maxConcurrentActivityTaskExecutions: Math.max(256, llmConcurrency),
      // `close` decides when calls are given up on.
      shutdownGraceTime: '1 day',
    });

    const opening = ownStore && openEarly(ownStore, onNotice);
    const [worker] = await Promise.all([creating, opening, roster]).catch(async (error: unknown) => {
      // The SDK frees a worker only by running it.
      await (await creating).runUntil(Promise.resolve());
      throw error;
    });

    let lost: Error | undefined;
    const close = async (graceMs: number = DRAIN_MS): Promise<void> => {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      const timer = setTimeout(() => stopping.abort(new Error('The worker is shutting down.')), graceMs);
      await done.catch(() => undefined);
      clearTimeout(timer);
    };
    cleanUp.push(
      watchEmbedded(target, (error) => {
        lost = error;
        void close(0);
      }),
    );
    const done: Promise<void> = worker
      .run()
      .finally(release)
      .then(() => (lost ? Promise.reject(lost) : undefined));
    upgrader.upgradeAll(queue);
    const listed = offered.host.map((tool) => ({ name: tool.name, effect: tool.effect, asks: whenItAsks(deps, tool) }));
    const assertPriced = async (): Promise<void> => {
      const problem = whyUnpriced(await roster);
      if (problem) throw new UsageError(problem);
    };
    return { queue, tools: listed, done, close, assertPriced, [Symbol.asyncDispose]: () => close() };
  } catch (error) {
    await release();
    throw error;
  }
}

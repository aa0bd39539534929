import { resolve } from 'node:path';
import { window } from '../context/step-context.js';
import { requireEndpoint } from '../settings/endpoint.js';
import { type Env, readDotenv } from '../settings/env.js';
import { count, parse } from '../task/config.js';
import { builtinTools } from '../tools/builtin.js';
import { schemasOf } from '../tools/output-schemas.js';
import { subtaskTools } from '../tools/subtasks.js';
import { waitTools } from '../tools/waits.js';
import { isObject, type JsonObject, withoutBlanks } from '../util/json.js';
import { someOf } from '../util/text.js';
import { type TaskWorker, type WorkerOptions, workerSettings } from '../worker.js';
import { type Config, loadConfig } from './config-file.js';
import { flagName, pickWorkerFlags, type WorkerFlags } from './flags.js';
import { chooseModels } from './model-flags.js';
import { note } from './render/terminal.js';
import { loadTools } from './tools-from.js';

const NAMED_TOOLS: number = 30;

export interface WorkerSetup {
  options: WorkerOptions;
  /** Which model it is, for people. */
  modelName: string;
  /** What `resume` needs to set up the same worker from any folder. Never a key. */
  origin: JsonObject;
  /** The config module, whose store the client needs too. */
  config?: string;
}

function withFullPaths({
  toolsFrom,
  workspace,
  mcp,
  config,
  sandboxRead,
  sandboxWrite,
  ...rest
}: WorkerFlags): WorkerFlags {
  const full = (path: string | undefined): string | undefined => path && resolve(path);
  const paths = {
    toolsFrom: toolsFrom?.map(full),
    workspace: full(workspace),
    mcp: full(mcp),
    sandboxRead: sandboxRead?.map(full),
    sandboxWrite: sandboxWrite?.map(full),
  };
  return withoutBlanks({ ...pickWorkerFlags({ ...rest, ...paths }), config: full(config) });
}

async function toolsOf(flags: WorkerFlags, env: Env, cwd: string): Promise<Pick<WorkerOptions, 'tools' | 'check'>> {
  const { workspace, check, mcp } = flags;
  const local =
    workspace === undefined && check === undefined ? undefined : await import('../tools/workspace/index.js');
  const tools = [
    ...(flags.tools ? builtinTools() : []),
    ...(flags.subtasks ? subtaskTools() : []),
    ...(flags.waits ? waitTools() : []),
    ...(local && workspace !== undefined ? local.workspaceTools(workspace, env) : []),
    ...(await Promise.all((flags.toolsFrom ?? []).map(loadTools))).flat(),
    ...(mcp === undefined ? [] : [await (await import('./mcp-inputs.js')).mcpToolsAsking(mcp, env, cwd)]),
  ];
  return { tools, check: check === undefined ? undefined : local?.commandCheck(check, workspace ?? cwd, env) };
}

async function setUp(given: WorkerFlags, config: Config, cwd: string): Promise<WorkerSetup> {
  const flags = withFullPaths(given);
  const numbers = workerSettings.extend({ keepToolCalls: count(1).optional() });
  const { contextTokens, llmConcurrency, keepToolCalls } = parse(numbers, { ...config, ...flags }, flagName);
  const { options: models, name, recorded } = chooseModels(flags, config);
  const { tools = [], check } = await toolsOf(flags, config.env, cwd);
  const both = (list: 'allow' | 'deny' | 'sandboxHost' | 'sandboxRead' | 'sandboxWrite'): string[] => [
    ...(flags[list] ?? []),
    ...(config[list] ?? []),
  ];
  return {
    options: {
      ...config,
      ...models,
      contextTokens,
      llmConcurrency,
      tools: [...tools, ...(config.tools ?? [])],
      ...{
        allow: both('allow'),
        deny: both('deny'),
        sandboxHost: both('sandboxHost'),
        sandboxRead: both('sandboxRead'),
        sandboxWrite: both('sandboxWrite'),
      },
      outputSchemas: schemasOf(config),
      sandbox: flags.sandbox ?? config.sandbox,
      agentsMd: flags.agentsMd ?? config.agentsMd,
      ownFiles: [flags.config, flags.mcp, flags.toolsFrom].flat().filter((path) => path !== undefined),
      check: check ?? config.check,
      stepContext: keepToolCalls === undefined ? config.stepContext : window(keepToolCalls, { summarize: true }),
      onNotice: config.onNotice ?? note,
    },
    modelName: name,
    config: flags.config,
    origin: { cwd, flags, ...recorded },
  };
}

/** Reads and checks all that the flags name, before anything is started. They add to the config's lists, and replace the rest. */
export async function setUpWorker(flags: WorkerFlags): Promise<WorkerSetup> {
  return setUp(flags, await loadConfig(flags), process.cwd());
}

const ENDPOINT_VARIABLES: RegExp = /^(TASK_AGENT_)?OPENAI_/;

/** The environment for going on with a task: today's settings, then its folder's `.env`, then what it recorded. */
function resumedEnv({ cwd, baseUrl, model, api }: JsonObject, current: Env): Env {
  // The folder's key belongs to the recorded server, so it stays out when today's settings name another.
  const movedOn =
    (current.TASK_AGENT_OPENAI_BASE_URL || current.OPENAI_BASE_URL) && requireEndpoint(current).baseUrl !== baseUrl;
  const dotenv = Object.entries(typeof cwd === 'string' && !movedOn ? readDotenv(cwd, process.env, note) : {});
  const env = { ...Object.fromEntries(dotenv.filter(([name]) => ENDPOINT_VARIABLES.test(name))), ...current };
  if (typeof model === 'string') env.TASK_AGENT_OPENAI_MODEL ??= model;
  if (typeof api === 'string' && !movedOn) env.TASK_AGENT_OPENAI_API ??= api;
  const usesPlainKey = !env.TASK_AGENT_OPENAI_API_KEY && (env.OPENAI_BASE_URL || env.OPENAI_API_KEY);
  const sameServer = usesPlainKey && requireEndpoint(env).baseUrl === baseUrl;
  // A key meant for OpenAI is never sent to the recorded server, and OpenAI is never called without one.
  const keyless = !env.TASK_AGENT_OPENAI_API_KEY && String(baseUrl).startsWith('https://api.openai.com/');
  if (typeof baseUrl === 'string' && !movedOn && !sameServer && !keyless) env.TASK_AGENT_OPENAI_BASE_URL ??= baseUrl;
  return env;
}

/** The worker that `run` had, with any flags given now in place of the recorded ones. What was denied stays denied. */
export async function setUpAgain(origin: JsonObject, given: WorkerFlags): Promise<WorkerSetup> {
  const recorded: JsonObject & WorkerFlags = isObject(origin.flags) ? origin.flags : {};
  const deny = given.deny && [...new Set([...(recorded.deny ?? []), ...given.deny])];
  const flags = {
    ...pickWorkerFlags(recorded),
    ...pickWorkerFlags({ ...given, deny }),
    config: given.config ?? recorded.config,
  };
  const config = await loadConfig(flags);
  return setUp(flags, { ...config, env: resumedEnv(origin, config.env) }, String(origin.cwd));
}

/** Says which model is used, and which tools will ask. */
export function announce({ modelName, options }: WorkerSetup, { tools }: TaskWorker): void {
  note(`Model: ${modelName}`, 'dim');
  if (options.sandbox)
    note(
      `Sandbox: commands write only to ${['the workspace', ...(options.sandboxWrite ?? [])].join(', ')}, and reach ${options.sandboxHost?.join(', ') || 'no host'}`,
      'dim',
    );
  const groups = {
    never: 'Tools that run freely',
    sometimes: 'Tools that may ask first',
    always: 'Tools that ask first',
  };
  for (const [asks, title] of Object.entries(groups)) {
    const names = tools.filter((tool) => tool.asks === asks).map(({ name }) => name);
    if (names.length > 0) note(`${title}: ${someOf(names, NAMED_TOOLS)}`, 'dim');
  }
}

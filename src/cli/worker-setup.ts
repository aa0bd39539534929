import { resolve } from 'node:path';
import { window } from '../context/step-context.js';
import { fakeModel } from '../model/fake.js';
import { openaiModel } from '../model/openai/adapter.js';
import { requireEndpoint } from '../settings/endpoint.js';
import { type Env, readDotenv } from '../settings/env.js';
import { count, parse } from '../task/config.js';
import { isObject, type JsonObject } from '../task/text.js';
import { builtinTools } from '../tools/builtin.js';
import { matches } from '../tools/toolbox.js';
import { type TaskWorker, type WorkerOptions, workerSettings } from '../worker.js';
import { demoModel } from './demo-model.js';
import { flagName, pickWorkerFlags, type WorkerFlags } from './flags.js';
import { note } from './render/terminal.js';
import { loadTools } from './tools-from.js';

export interface WorkerSetup {
  options: WorkerOptions;
  /** Which model it is, for people. */
  modelName: string;
  /** What `resume` needs to set up the same worker from any folder. Never a key. */
  origin: JsonObject;
}

const OFFLINE = {
  fake: { make: fakeModel, name: 'the scripted fake model (offline; its text is no real answer)' },
  demo: { make: demoModel, name: 'a script (offline: no model is thinking, but the tools and the check are real)' },
};

function withFullPaths({ toolsFrom, workspace, mcp, ...rest }: WorkerFlags): WorkerFlags {
  const full = (path: string | undefined): string | undefined => path && resolve(path);
  return pickWorkerFlags({ ...rest, toolsFrom: toolsFrom?.map(full), workspace: full(workspace), mcp: full(mcp) });
}

async function toolsOf(flags: WorkerFlags, env: Env, cwd: string): Promise<Pick<WorkerOptions, 'tools' | 'check'>> {
  const { workspace, check, mcp } = flags;
  const local =
    workspace === undefined && check === undefined ? undefined : await import('../tools/workspace/index.js');
  const tools = [
    ...(flags.tools ? builtinTools() : []),
    ...(local && workspace !== undefined ? local.workspaceTools(workspace, env) : []),
    ...(await Promise.all((flags.toolsFrom ?? []).map(loadTools))).flat(),
    ...(mcp === undefined ? [] : [(await import('../tools/mcp/index.js')).mcpTools(mcp, env, cwd)]),
  ];
  return { tools, check: check === undefined ? undefined : local?.commandCheck(check, workspace ?? cwd, env) };
}

/** Reads and checks all that the worker flags name, before anything is started. */
export async function setUpWorker(given: WorkerFlags, env: Env, cwd: string = process.cwd()): Promise<WorkerSetup> {
  const flags = withFullPaths(given);
  const numbers = workerSettings.extend({ keepToolCalls: count(1).optional() });
  const { contextTokens, llmConcurrency, keepToolCalls } = parse(numbers, flags, flagName);
  const source = flags.llm === 'fake' || flags.llm === 'demo' ? OFFLINE[flags.llm] : requireEndpoint(env);
  const offline = 'make' in source;
  return {
    options: {
      ...(await toolsOf(flags, env, cwd)),
      model: offline ? source.make() : openaiModel(source),
      stepContext: keepToolCalls === undefined ? undefined : window(keepToolCalls, { summarize: true }),
      allow: flags.allow,
      onNotice: note,
      ...{ contextTokens, llmConcurrency, env },
    },
    modelName: offline ? source.name : `${source.model} at ${source.baseUrl}`,
    origin: { cwd, flags, ...(!offline && { baseUrl: source.baseUrl, model: source.model }) },
  };
}

const ENDPOINT_VARIABLES: RegExp = /^(TASK_AGENT_)?OPENAI_/;

/** The environment for going on with a task: today's settings, then its folder's `.env`, then what it recorded. */
function resumedEnv({ cwd, baseUrl, model }: JsonObject, current: Env): Env {
  // The folder's key belongs to the recorded server, so it stays out when today's settings name another.
  const movedOn =
    (current.TASK_AGENT_OPENAI_BASE_URL || current.OPENAI_BASE_URL) && requireEndpoint(current).baseUrl !== baseUrl;
  const dotenv = Object.entries(typeof cwd === 'string' && !movedOn ? readDotenv(cwd, process.env) : {});
  const env = { ...Object.fromEntries(dotenv.filter(([name]) => ENDPOINT_VARIABLES.test(name))), ...current };
  if (typeof model === 'string') env.TASK_AGENT_OPENAI_MODEL ??= model;
  const usesPlainKey = !env.TASK_AGENT_OPENAI_API_KEY && (env.OPENAI_BASE_URL || env.OPENAI_API_KEY);
  const sameServer = usesPlainKey && requireEndpoint(env).baseUrl === baseUrl;
  // A key meant for OpenAI is never sent to the recorded server, and OpenAI is never called without one.
  const keyless = !env.TASK_AGENT_OPENAI_API_KEY && String(baseUrl).startsWith('https://api.openai.com/');
  if (typeof baseUrl === 'string' && !movedOn && !sameServer && !keyless) env.TASK_AGENT_OPENAI_BASE_URL ??= baseUrl;
  return env;
}

/** The worker that `run` had, with any flags given now in place of the recorded ones. */
export function setUpAgain(origin: JsonObject, given: object, env: Env): Promise<WorkerSetup> {
  const flags = { ...pickWorkerFlags(isObject(origin.flags) ? origin.flags : {}), ...pickWorkerFlags(given) };
  return setUpWorker(flags, resumedEnv(origin, env), String(origin.cwd));
}

/** Says which model is used, and which tools will ask. */
export function announce({ modelName, options }: WorkerSetup, { tools }: TaskWorker): void {
  note(`Model: ${modelName}`, 'dim');
  const groups = {
    never: 'Tools that run freely',
    sometimes: 'Tools that may ask first',
    always: 'Tools that ask first',
  };
  for (const [asks, title] of Object.entries(groups)) {
    const names = tools.filter((tool) => tool.asks === asks).map(({ name }) => name);
    if (names.length > 0) note(`${title}: ${names.join(', ')}`, 'dim');
  }
  for (const pattern of options.allow ?? []) {
    if (tools.length > 0 && !tools.some(({ name }) => matches(pattern, name)))
      note(`--allow ${pattern} matches none of these names.`, 'yellow');
  }
}

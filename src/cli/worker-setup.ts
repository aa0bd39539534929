import { resolve } from 'node:path';
import { fakeModel } from '../model/fake.js';
import { openaiModel } from '../model/openai/adapter.js';
import { requireEndpoint } from '../settings/endpoint.js';
import { type Env, readDotenv } from '../settings/env.js';
import { parse } from '../task/config.js';
import { isObject, type JsonObject } from '../task/text.js';
import { builtinTools } from '../tools/builtin.js';
import { matches } from '../tools/toolbox.js';
import { type TaskWorker, type WorkerOptions, workerSettings } from '../worker.js';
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

function withFullPaths(flags: WorkerFlags): WorkerFlags {
  return pickWorkerFlags({ ...flags, toolsFrom: flags.toolsFrom?.map((path) => resolve(path)) });
}

/** Reads and checks all that the worker flags name, before anything is started. */
export async function setUpWorker(given: WorkerFlags, env: Env, cwd: string = process.cwd()): Promise<WorkerSetup> {
  const flags = withFullPaths(given);
  const { contextTokens, llmConcurrency } = parse(workerSettings, flags, flagName);
  const endpoint = flags.llm === 'fake' ? undefined : requireEndpoint(env);
  const own = await Promise.all((flags.toolsFrom ?? []).map(loadTools));
  const tools = [...(flags.tools ? builtinTools() : []), ...own.flat()];
  return {
    options: {
      model: endpoint ? openaiModel(endpoint) : fakeModel(),
      allow: flags.allow,
      onNotice: note,
      ...{ contextTokens, llmConcurrency, tools, env },
    },
    modelName: endpoint
      ? `${endpoint.model} at ${endpoint.baseUrl}`
      : 'the scripted fake model (offline; its text is no real answer)',
    origin: { cwd, flags, ...(endpoint && { baseUrl: endpoint.baseUrl, model: endpoint.model }) },
  };
}

const ENDPOINT_VARIABLES: RegExp = /^(TASK_AGENT_)?OPENAI_/;

/** The environment for going on with a task: today's settings, then its folder's `.env`, then what it recorded. */
function resumedEnv({ cwd, baseUrl, model }: JsonObject, current: Env): Env {
  const dotenv = Object.entries(typeof cwd === 'string' ? readDotenv(cwd, process.env) : {});
  const env = { ...Object.fromEntries(dotenv.filter(([name]) => ENDPOINT_VARIABLES.test(name))), ...current };
  if (typeof model === 'string') env.TASK_AGENT_OPENAI_MODEL ??= model;
  const usesPlainKey = !env.TASK_AGENT_OPENAI_API_KEY && (env.OPENAI_BASE_URL || env.OPENAI_API_KEY);
  const sameServer = usesPlainKey && requireEndpoint(env).baseUrl === baseUrl;
  // A key meant for OpenAI is never sent to the recorded server, and OpenAI is never called without one.
  const keyless = !env.TASK_AGENT_OPENAI_API_KEY && String(baseUrl).startsWith('https://api.openai.com/');
  if (typeof baseUrl === 'string' && !sameServer && !keyless) env.TASK_AGENT_OPENAI_BASE_URL ??= baseUrl;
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

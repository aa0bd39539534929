import { resolve } from 'node:path';
import * as z from 'zod';
import type { ClientOptions } from '../client/options.js';
import { pricesSchema } from '../model/prices.js';
import { contextSize, type ModelChoice } from '../model/roster.js';
import type { StandardSchema } from '../schema/standard-schema.js';
import { type Env, loadEnv } from '../settings/env.js';
import type { Store } from '../store/ports/store.js';
import { storeOf } from '../store/store.js';
import { count, label, onOff, parse } from '../task/config.js';
import { messageOf, UsageError } from '../util/errors.js';
import { isObject } from '../util/json.js';
import { line } from '../util/text.js';
import type { WorkerOptions } from '../worker.js';
import { loadModule } from './load-module.js';
import { note } from './render/terminal.js';

export interface ConfigFlag {
  config?: string;
}

function aFunction<T>(what: string = 'a function'): z.ZodType<T> {
  return z.custom<T>((value) => typeof value === 'function', `must be ${what}`);
}

function anObject<T>(what: string): z.ZodType<T> {
  return z.custom<T>(isObject, `must be ${what}`);
}

function listOf<T>(what: string): z.ZodType<T[]> {
  return z.custom<T[]>((value) => Array.isArray(value) && value.every(isObject), `must be a list of ${what}`);
}

const texts = z.array(z.string('must be text'), 'must be a list');

type Options = Omit<WorkerOptions, 'onTask' | 'ownFiles'> & Pick<ClientOptions, 'defaults'>;

/** Enough to catch a slip of the pen. The worker checks tools and models in depth. */
const shape: { [K in keyof Required<Options>]: z.ZodType<Options[K]> } = {
  queue: label,
  model: aFunction('a Model, such as aiSdkModel(…) or openaiModel({…}) makes'),
  models: anObject('an object, such as { check: … }'),
  fallbacks: z.custom<ModelChoice[]>(Array.isArray, 'must be a list of models'),
  contextTokens: contextSize,
  prices: pricesSchema,
  llmConcurrency: count(1),
  tools: listOf('tools'),
  allow: texts,
  deny: texts,
  sandbox: onOff,
  sandboxHost: texts,
  sandboxRead: texts,
  sandboxWrite: texts,
  agentsMd: onOff,
  executor: aFunction(),
  stepContext: aFunction(),
  check: aFunction('a function, such as commandCheck(…) makes'),
  spanExporters: listOf('exporters'),
  store: anObject('a Store'),
  sessions: anObject('a SessionStore'),
  memories: anObject('a LongTermMemory'),
  outputSchemas: z.array(
    z.custom<StandardSchema>(
      (value) => Object(value) === value && '~standard' in Object(value),
      'must be a Standard Schema',
    ),
    'must be a list',
  ),
  defaults: anObject('an object of task settings'),
  temporal: anObject('an object, such as { dataConverter }'),
  env: anObject('an object of variables'),
  onNotice: aFunction(),
};

/** A config module's options, with the variables to go by. */
export type Config = Options & { env: Env };

async function read(path: string): Promise<Options> {
  const module = await loadModule(path, '--config');
  // TypeScript outside an ES package is compiled to CommonJS, which wraps the default export once more.
  const given = isObject(module.default) && module.default.__esModule ? module.default.default : module.default;
  try {
    const options: unknown = await (typeof given === 'function' && !('label' in given) ? given() : given);
    if (!isObject(options) || Object.keys(options).length === 0) {
      throw new Error('it exports no options. End it with `export default { model, tools, … }`');
    }
    return parse(z.strictObject(shape).partial(), options);
  } catch (error) {
    const known = /unknown setting/.test(messageOf(error)) ? ` It can set: ${Object.keys(shape).join(', ')}.` : '';
    throw new UsageError(`--config: ${path}: ${line(messageOf(error), 400).replace(/\.$/, '')}.${known}`);
  }
}

/** A command may need its config for its client and for its worker, and both must get the very same store. */
const loaded: Map<string, Promise<Options>> = new Map();

/** What `--config` names. Nothing is ever loaded that is not named. */
export async function loadConfig({ config }: ConfigFlag): Promise<Config> {
  if (config === undefined) return { env: loadEnv(note) };
  const path = resolve(config);
  const loading = loaded.get(path) ?? read(path);
  loaded.set(path, loading);
  const options = await loading;
  return { ...options, env: options.env ?? loadEnv(note) };
}

/** For a command that needs the store and not Temporal. */
export async function withStore<T>(flags: ConfigFlag, work: (store: Store) => Promise<T>): Promise<T> {
  const { env, store = storeOf(env), memories = store.memories } = await loadConfig(flags);
  return work({ ...store, memories }).finally(() => store.close());
}

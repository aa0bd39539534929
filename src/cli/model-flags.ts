import * as z from 'zod';
import { fakeModel } from '../model/fake.js';
import type { Model } from '../model/model.js';
import { checkCall, contextSize, type ModelChoice, type ModelOptions } from '../model/roster.js';
import { requireEndpoint } from '../settings/endpoint.js';
import { parse } from '../task/config.js';
import { MODEL_CALLS, type ModelCall } from '../task/events.js';
import { UsageError } from '../util/errors.js';
import type { JsonObject } from '../util/json.js';
import { line } from '../util/text.js';
import { endpointModels } from '../worker.js';
import type { Config } from './config-file.js';
import { demoModel } from './demo-model.js';
import { toNumber, type WorkerFlags } from './flags.js';

const OFFLINE = {
  fake: { make: fakeModel, name: 'the scripted fake model (offline; its text is no real answer)' },
  none: { make: fakeModel, name: 'none is needed' },
  demo: { make: demoModel, name: 'a script (offline: no model is thinking, but the tools and the check are real)' },
};
const sizeFlag = z.object({ contextTokens: contextSize });

export interface ChosenModels {
  options: Pick<ModelOptions, 'models' | 'fallbacks'> & { model: Model };
  /** Which models they are, for people. */
  name: string;
  /** The endpoint, for `resume`. Never a key. */
  recorded: JsonObject;
}

/** The pairs of a flag such as `--model-for check=NAME`. One pair may name several kinds: `plan,check=NAME`. */
function byCall(pairs: string[] = [], flag: string, what: string): Map<ModelCall, string> {
  const entries = pairs.flatMap((pair) => {
    const [, calls, value = ''] = /^([^=]+)=\s*(\S.*)$/.exec(pair.trim()) ?? [];
    if (!calls)
      throw new UsageError(
        `${flag} needs CALL=${what}, not "${line(pair, 60)}". A call is one of ${MODEL_CALLS.join(', ')}.`,
      );
    return calls.split(',').map((call): [ModelCall, string] => [checkCall(call.trim().toLowerCase(), flag), value]);
  });
  return new Map(entries);
}

function nameOf(choice: ModelChoice | undefined): string | undefined {
  if (typeof choice === 'object') return nameOf(choice.model);
  return typeof choice === 'function' ? (choice.label ?? 'a model of your own') : choice;
}

/** The models that the flags, the config module and the environment name, in that order. */
export function chooseModels(flags: WorkerFlags, config: Config): ChosenModels {
  const names = byCall(flags.modelFor, '--model-for', 'NAME');
  const sizes = byCall(flags.contextTokensFor, '--context-tokens-for', 'N');
  if (flags.llm && flags.llm !== 'openai') {
    const { make, name } = OFFLINE[flags.llm];
    return { options: { model: make(), models: undefined, fallbacks: undefined }, name, recorded: {} };
  }

  const own = flags.llm === 'openai' ? undefined : config.model;
  if (own && names.size > 0) {
    throw new UsageError(
      "--model-for names a model at the environment's endpoint, but the config module has a model of its own. Give the other one in its `models`.",
    );
  }
  if (flags.fallback?.some((name) => name.trim() === '')) throw new UsageError("--fallback needs a model's name.");
  const fallbacks = [...(flags.fallback ?? []), ...(config.fallbacks ?? [])];
  const byName = [...Object.values(config.models ?? {}), ...fallbacks].some(
    (choice) => typeof (typeof choice === 'object' ? choice.model : choice) === 'string',
  );
  const endpoint = own && !byName ? undefined : requireEndpoint(config.env);
  const models = { ...config.models, ...Object.fromEntries(names) };
  for (const [call, size] of sizes) {
    const { contextTokens } = parse(sizeFlag, { contextTokens: toNumber(size) }, () => `--context-tokens-for ${call}`);
    const choice = models[call];
    models[call] = { ...(typeof choice === 'object' ? choice : { model: choice }), contextTokens };
  }
  const others = MODEL_CALLS.flatMap((call) => (nameOf(models[call]) ? [`${call}: ${nameOf(models[call])}`] : []));
  if (fallbacks.length > 0) others.push(`fallback: ${fallbacks.map(nameOf).join(', ')}`);
  const main = own ? nameOf(own) : `${endpoint?.model} at ${endpoint?.baseUrl}`;
  return {
    options: { model: own ?? endpointModels(config.env)(), models, fallbacks },
    name: [main, ...others].join('; ') + (own && endpoint ? ` (those given by name at ${endpoint.baseUrl})` : ''),
    recorded: { baseUrl: endpoint?.baseUrl, model: endpoint?.model, api: endpoint?.api },
  };
}

import * as z from 'zod';
import { count, parse } from '../task/config.js';
import { MODEL_CALLS, type ModelCall } from '../task/events.js';
import { UsageError } from '../util/errors.js';
import { isObject } from '../util/json.js';
import { line } from '../util/text.js';
import { type Model, type ModelLimits, SIGHTS, type Sight } from './model.js';
import { isUsualTier, type Listing, lookUp, type Price } from './prices.js';

const DEFAULT_CONTEXT_TOKENS: number = 128_000;
/** OpenAI's limit, and about as many as a model can choose from. */
const DEFAULT_MAX_TOOLS: number = 128;

export const contextSize = count(256, 100_000_000);
const limitsSchema = z.object({ contextTokens: contextSize.optional(), maxTools: count(3).optional() });

/** A model, or the name of one at the endpoint that the environment names; alone, or with limits of its own. */
export type ModelChoice = Model | string | (ModelLimits & { model?: Model | string });

export interface ModelOptions {
  /** Default: the endpoint that the environment names. */
  model?: Model;
  /** Another model for a kind of call. */
  models?: Partial<Record<ModelCall, ModelChoice>>;
  /** Models to try in turn when a call's own is down or gone. */
  fallbacks?: ModelChoice[];
  /** The size of `model`'s context, and of any other's that is not known. Default: the known size, or 128,000. */
  contextTokens?: number;
  /** By model name. They come before the listed prices. */
  prices?: Record<string, Price>;
}

interface Chosen extends ModelLimits {
  model: Model;
  calls: ModelCall[];
}

/** A model with all that the worker knows of it. */
export interface Assignment extends Listing {
  model: Model;
  contextTokens: number;
  /** The size is the default, since nothing told the real one. */
  contextIsGuess: boolean;
  /** The kinds of call whose own model it is. */
  calls: ModelCall[];
  /** These change as its endpoint refuses things. */
  maxTools: number;
  refusedTools: Set<string>;
  takesNoTools?: boolean;
  sees: Sight[];
  /** The artifact of the last file that the endpoint could not read. */
  refusedFile?: string;
}

/** The models for each kind of call: its own, and then the fallbacks. */
export type Roster = (call: ModelCall) => [Assignment, ...Assignment[]];

export function checkCall(name: string, what: string): ModelCall {
  const call = MODEL_CALLS.find((known) => known === name);
  if (call) return call;
  throw new UsageError(`${what}: "${line(name, 40)}" is no kind of call. Use ${MODEL_CALLS.join(', ')}.`);
}

/** Checks the choices, and gives a function that looks the models up. `byName` makes one at the environment's endpoint. */
export function createRoster(options: ModelOptions, byName: (name?: string) => Model): () => Promise<Roster> {
  const { models = {}, fallbacks = [], prices = {} } = options;
  const made = new Map<string | undefined, Model>();
  const toModel = (given: Model | string | undefined, what: string): Model => {
    if (typeof given === 'function') return given;
    if (given !== undefined && (typeof given !== 'string' || given.trim() === '')) {
      throw new UsageError(`${what} must be a Model. Make one with openaiModel({…}) or aiSdkModel(…).`);
    }
    const model = made.get(given) ?? byName(given);
    made.set(given, model);
    return model;
  };
  for (const name of Object.keys(models)) checkCall(name, 'models');

  if (!Array.isArray(fallbacks)) throw new UsageError('fallbacks must be a list of models.');

  const chosen: Chosen[] = [];
  const choose = (choice: ModelChoice, what: string): Chosen => {
    const entry: ModelLimits & { model?: Model | string } =
      isObject(choice) && !('doStream' in choice) ? choice : { model: choice };
    const stray = Object.keys(entry).find((key) => !['model', ...Object.keys(limitsSchema.shape)].includes(key));
    if (stray)
      throw new UsageError(`${what} has the unknown setting ${stray}. It takes model, contextTokens and maxTools.`);
    const model = toModel(entry.model ?? options.model, entry.model === undefined ? 'model' : what);
    const isMain = entry.model === undefined || model === options.model;
    const size = entry.contextTokens ?? (isMain ? options.contextTokens : undefined) ?? model.contextTokens;
    const limits = { contextTokens: size, maxTools: entry.maxTools ?? model.maxTools };
    const { contextTokens, maxTools } = parse(limitsSchema, limits, (key) => `${key} of ${what}`);
    const same = chosen.find(
      (one) => one.model === model && one.contextTokens === contextTokens && one.maxTools === maxTools,
    );
    if (same) return same;
    const added = { model, contextTokens, maxTools, calls: [] };
    chosen.push(added);
    return added;
  };
  for (const call of MODEL_CALLS) choose(models[call] ?? {}, `models.${call}`).calls.push(call);
  const spares = fallbacks.map((choice, index) => choose(choice ?? '', `fallbacks[${index}]`));

  const assign = async ({ model, calls, contextTokens, maxTools }: Chosen): Promise<Assignment> => {
    model.prepare?.();
    const listing = await lookUp(model, prices);
    const size = contextTokens ?? listing.contextTokens ?? options.contextTokens;
    return {
      ...listing,
      model,
      calls,
      contextTokens: size ?? DEFAULT_CONTEXT_TOKENS,
      contextIsGuess: size === undefined,
      maxTools: maxTools ?? DEFAULT_MAX_TOOLS,
      refusedTools: new Set(),
      sees: model.sees ?? [...SIGHTS],
    };
  };
  return async () => {
    const [unknown] = (await Promise.all(spares.map(({ model }) => model.whyUnknown?.()))).filter(Boolean);
    if (unknown) throw new UsageError(`A fallback is unknown: ${unknown}`);
    const assignments = await Promise.all(chosen.map(assign));
    const spare = [...new Set(spares)].flatMap((one) => assignments[chosen.indexOf(one)] ?? []);
    return (call) => {
      const own = assignments.find(({ calls }) => calls.includes(call));
      if (!own) throw new Error(`No model makes "${call}" calls.`);
      return [own, ...spare.filter(({ model }) => model !== own.model)];
    };
  };
}

export function nameOfModel({ label }: Model): string {
  return label ?? 'a model that has no `label`';
}

export function needsAPrice(model: Model, tier: string | undefined = model.tier): string {
  const name = model.label === undefined ? nameOfModel(model) : `"${model.label}"`;
  return `A cost cap needs a price, and none is known for ${name}${isUsualTier(tier) ? '' : ` in the tier "${line(tier ?? '', 40)}"`}. Give one in \`prices\` (with --config), or cap tokens instead.`;
}

/** A cost cap binds only if every call has a price. Says which model of a task's calls has none, if any. */
export function whyUnpriced(roster: Roster): string | undefined {
  const assignments = MODEL_CALLS.filter((call) => call !== 'judge').flatMap(roster);
  const unpriced = assignments.find(({ costOf }) => costOf({ inputTokens: 1, outputTokens: 1 }) === undefined);
  return unpriced && needsAPrice(unpriced.model);
}

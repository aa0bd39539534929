import { UsageError } from '../task/errors.js';
import { isObject, type JsonObject } from '../task/text.js';
import type { Env } from './env.js';
import { parseUserJson } from './files.js';

const DEFAULT_MODEL: string = 'gpt-5-mini';
export const OPENAI_URL: string = 'https://api.openai.com/v1';

export interface Endpoint {
  model: string;
  baseUrl: string;
  apiKey?: string;
  extraBody?: JsonObject;
}

/** The endpoint that the environment names, if any. `OPENAI_API_KEY` is never sent to a `TASK_AGENT_OPENAI_BASE_URL`. */
export function findEndpoint(env: Env): Endpoint | undefined {
  const prefix = env.TASK_AGENT_OPENAI_API_KEY || env.TASK_AGENT_OPENAI_BASE_URL ? 'TASK_AGENT_OPENAI' : 'OPENAI';
  const apiKey = env[`${prefix}_API_KEY`]?.trim() || undefined;
  const given = env[`${prefix}_BASE_URL`]?.trim() || undefined;
  if (!apiKey && !given) return undefined;

  const baseUrl = (given ?? OPENAI_URL).replace(/(\/chat\/completions)?\/*$/, '');
  if (!/^https?:\/\//i.test(baseUrl) || !URL.canParse(baseUrl)) {
    throw new UsageError(`${prefix}_BASE_URL is not a URL. It looks like http://127.0.0.1:8080/v1.`);
  }
  const { username, password, search } = new URL(baseUrl);
  if (username || password || search) {
    throw new UsageError(`${prefix}_BASE_URL must have no password or query. Put a key in ${prefix}_API_KEY.`);
  }
  if (apiKey && !/^[!-~]+$/.test(apiKey)) {
    throw new UsageError(`${prefix}_API_KEY has a space or a character that no key has. Copy it again.`);
  }
  const extra = env.TASK_AGENT_OPENAI_EXTRA_BODY;
  const extraBody = extra ? parseUserJson(extra, 'TASK_AGENT_OPENAI_EXTRA_BODY') : undefined;
  if (extraBody !== undefined && !isObject(extraBody)) {
    throw new UsageError('TASK_AGENT_OPENAI_EXTRA_BODY must be a JSON object, such as {"temperature":0}.');
  }
  return { model: env.TASK_AGENT_OPENAI_MODEL?.trim() || DEFAULT_MODEL, baseUrl, apiKey, extraBody };
}

export function requireEndpoint(env: Env): Endpoint {
  const endpoint = findEndpoint(env);
  if (endpoint) return endpoint;
  throw new UsageError(
    'No model endpoint is set. Set TASK_AGENT_OPENAI_API_KEY and TASK_AGENT_OPENAI_MODEL (and TASK_AGENT_OPENAI_BASE_URL for any server but OpenAI), or try things offline with --llm fake.',
  );
}

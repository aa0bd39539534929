import { isObject, line } from '../../task/text.js';
import { ModelError } from '../model.js';

const MAX_RETRY_AFTER_MS: number = 120_000;

/** An error as the endpoint sent it, in any of the shapes that servers use. */
export class EndpointError extends Error {
  readonly status: number;
  /** The whole body, to search for codes and parameter names. */
  readonly body: string;

  constructor(
    status: number,
    body: unknown,
    readonly headers?: Headers,
  ) {
    const first: unknown = Array.isArray(body) ? body[0] : body;
    const error = isObject(first) ? (first.error ?? first) : first;
    const said = isObject(error) ? (error.message ?? error.detail ?? error) : error;
    super(line(typeof said === 'string' ? said : (JSON.stringify(said) ?? ''), 400));
    this.body = typeof body === 'string' ? body : (JSON.stringify(body) ?? '');
    // An error inside a 200 carries its real status, if it has one.
    const inner = isObject(error) ? Number(error.status_code ?? error.status ?? error.code) : Number.NaN;
    this.status = status === 200 && inner >= 400 && inner < 600 ? inner : status;
  }
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const value = headers?.get('retry-after') ?? '';
  const stated = /^[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  const ms = Number(headers?.get('retry-after-ms')) || stated;
  return ms >= 0 ? Math.min(ms, MAX_RETRY_AFTER_MS) : undefined;
}

const TOO_LONG: RegExp =
  /context_length_exceeded|exceed_context_size|context (length|window|size)|prompt is too long|too many (input )?tokens|input is too long|reduce the length|exceeds the maximum number of tokens/i;
const CONTEXT_SIZE: RegExp = /(?:"n_ctx":\s*|maximum context length is |tokens > )(\d+)/;

/** Decides by status, code and message together what can be done about an error. */
export function classify(error: EndpointError, model: string): ModelError {
  const { status, body } = error;
  const said = `The endpoint answered ${status === 200 ? 'with an error' : status}: ${error.message || '(no message)'}`;
  const final = (remedy: string): ModelError => new ModelError(`${said.replace(/\.$/, '')}. ${remedy}`, 'final');

  if (status === 402 || /insufficient_quota/.test(body))
    return final("Check the account's credit, or use another key.");
  if (status === 401 || status === 403 || /invalid_api_key/.test(body))
    return final('Check TASK_AGENT_OPENAI_API_KEY.');
  if (status === 404 || /model_not_found/.test(body)) {
    return final(`Check TASK_AGENT_OPENAI_MODEL (now "${model}") and TASK_AGENT_OPENAI_BASE_URL.`);
  }
  if (status === 413 || (status !== 429 && TOO_LONG.test(body))) {
    return new ModelError(said, 'too_long', { contextTokens: Number(CONTEXT_SIZE.exec(body)?.[1]) || undefined });
  }
  if (/tool_use_failed|json_validate_failed|output_parse_failed/.test(body))
    return new ModelError(error.message, 'invalid');
  if (status === 200 || status === 408 || status === 409 || status === 429 || status >= 500) {
    return new ModelError(said, 'passing', { retryAfterMs: retryAfterMs(error.headers) });
  }
  return final('Check the TASK_AGENT_OPENAI_* settings.');
}

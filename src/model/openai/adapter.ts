import { type Address, type ApiName, addressOf, checkApi, checkHeaders, OPENAI_URL } from '../../settings/endpoint.js';
import { declareSecrets, secretsInHeaders } from '../../settings/secrets.js';
import { messageOf, rootCause } from '../../util/errors.js';
import type { JsonObject } from '../../util/json.js';
import { someOf } from '../../util/text.js';
import { classify, EndpointError, isUnknownModel, type Remedies } from '../endpoint-error.js';
import { type Model, ModelError, type ModelLimits, type ModelReply, type ModelRequest } from '../model.js';
import { toolRefusal } from '../schema-quirks.js';
import { ChatAssembly } from './chat-reply.js';
import { toChatBody } from './chat-request.js';
import { adapt, asksForResponses, type Dialect, dialectOf, lacksResponses, learn } from './dialect.js';
import { readReply } from './read-reply.js';
import { ResponsesAssembly } from './responses-reply.js';
import { toResponsesBody } from './responses-request.js';
import type { Transport } from './transport.js';
import { type Api, type ModelTarget, textOf } from './wire.js';

export interface OpenAIOptions extends ModelLimits, Pick<Model, 'sees'> {
  model: string;
  /** Default: OpenAI's own. */
  baseUrl?: string;
  /** A local server needs none. */
  apiKey?: string;
  /**
   * Default: `responses` at OpenAI's own URL when there is no `extraBody`. Otherwise `chat`, until the endpoint's
   * refusal asks for `responses`.
   */
  api?: ApiName;
  /** Added to every request, and treated as secret. */
  headers?: Record<string, string>;
  /** Fields added to every request, such as `temperature` or `max_tokens`. */
  extraBody?: JsonObject;
}

const APIS: Record<ApiName, Api> = {
  chat: { toBody: toChatBody, assemble: (onText) => new ChatAssembly(onText) },
  responses: { toBody: toResponsesBody, assemble: (onText) => new ResponsesAssembly(onText) },
};
const LISTED_MODELS: number = 15;

/** The names that start most like the wanted one come first. */
function nearestFirst(names: string[], wanted: string): string[] {
  const shared = (name: string): number => [...`${wanted}\0`].findIndex((letter, index) => name[index] !== letter);
  return names.toSorted((a, b) => shared(b) - shared(a) || b.localeCompare(a));
}

/** Without what lists and aliases add to a name: a folder, a tag, or a date. */
function baseName(model: string): string {
  return model.toLowerCase().replace(/^models\/|:[\w.-]+$|-(latest|\d{4}-?\d\d-?\d\d)$/g, '');
}

/** One model at one endpoint, with what the endpoint has turned out to refuse. */
class Endpoint {
  private readonly target: ModelTarget;
  private transport: Promise<Transport> | undefined;
  private known: Dialect;

  constructor(
    private readonly address: Address,
    private readonly options: OpenAIOptions,
  ) {
    const { model, extraBody = {}, api = address.api } = options;
    const isPlainOpenAI = new URL(address.url).hostname.endsWith('api.openai.com') && !Object.keys(extraBody).length;
    this.target = { model, extraBody, source: `${address.url} ${model}` };
    this.known = dialectOf(api ?? (isPlainOpenAI ? 'responses' : 'chat'), api === undefined);
  }

  connected(): Promise<Transport> {
    this.transport ??= import('./transport.js').then(({ connect }) => connect(this.address, this.options));
    return this.transport;
  }

  /** Makes the call, again at once for each refusal that says what to change. A refusal is not paid for. */
  async ask(given: ModelRequest): Promise<ModelReply> {
    const transport = await this.connected();
    const began = this.known;
    /** The try on the first API, while the other is being tried. */
    let left: { dialect: Dialect; body: JsonObject; error: unknown } | undefined;
    let wrote = false;
    const onText = (piece: string): void => {
      wrote = true;
      given.onText?.(piece);
    };

    for (let dialect = began; ; ) {
      const { api, quirks, mayMove } = dialect;
      const request = api === 'responses' ? { ...given, schema: given.schema ?? given.schemaBesideTools } : given;
      const body = APIS[api].toBody(request, this.target, quirks);
      try {
        const reply = await readReply(await transport.send(api, body, request), APIS[api].assemble(onText));
        this.known = learn(this.known, began, dialect, request);
        return { ...reply, echo: { source: this.target.source, ...reply.echo } };
      } catch (error) {
        const wantsTheOther = api === 'chat' ? asksForResponses(error) : lacksResponses(error);
        if (wantsTheOther && mayMove) {
          left = { dialect: { ...dialect, mayMove: false }, body, error };
          dialect = dialectOf(api === 'chat' ? 'responses' : 'chat', false);
          continue;
        }
        // Where Responses is not there after all, the first refusal may have had other advice.
        const failed = wantsTheOther && left?.dialect.api === 'chat' ? left : { dialect, body, error };
        left = failed === left ? undefined : left;
        dialect = await this.mended(failed.dialect, request, failed.body, failed.error);
        if (!wrote) continue;
        // People have seen text of this try, so the next one has to be a try of its own.
        this.known = learn(this.known, began, dialect, request);
        throw new ModelError(`The endpoint broke off its reply: ${messageOf(error)}`, 'passing');
      }
    }
  }

  /** Azure lists base models, and not the deployments that requests name. */
  async whyUnknown(): Promise<string | undefined> {
    const { model } = this.target;
    const served = this.address.azure ? [] : await (await this.connected()).models();
    if (served.length === 0 || served.some((name) => baseName(name) === baseName(model))) return undefined;
    return `${this.address.url} has no model "${model}". It has: ${someOf(nearestFirst(served, model), LISTED_MODELS)}.`;
  }

  /** The dialect to try next. Throws when no change to the request can help. */
  private async mended(dialect: Dialect, request: ModelRequest, body: JsonObject, error: unknown): Promise<Dialect> {
    if (!(error instanceof EndpointError)) throw error;
    const verdict = classify(error, await this.remedies(dialect, error));
    const { kind, hints } = verdict;
    if (kind === 'too_long' || kind === 'invalid' || hints.isSafetyStop || isUnknownModel(error)) throw verdict;
    const quirks = adapt(dialect.quirks, request, body, error);
    const refusal = toolRefusal(request, dialect.quirks, error);
    // A refusal of a tool may well hold a word such as "include", which is no reason to drop that field.
    if (quirks && (!refusal || quirks.hidesPatterns !== dialect.quirks.hidesPatterns)) return { ...dialect, quirks };
    throw refusal ?? verdict;
  }

  private async remedies({ api }: Dialect, error: EndpointError): Promise<Remedies> {
    const { model } = this.target;
    const isMissing = error.status === 404 || isUnknownModel(error);
    const served = isMissing ? await (await this.connected()).models() : [];
    const list = served.length > 0 ? ` The endpoint has: ${someOf(nearestFirst(served, model), LISTED_MODELS)}.` : '';
    const wrongApi =
      this.options.api && (api === 'chat' ? asksForResponses(error) : lacksResponses(error))
        ? `The API is set to "${api}". Unset TASK_AGENT_OPENAI_API, or set it to the other.`
        : undefined;
    return {
      key: `Check TASK_AGENT_OPENAI_API_KEY${this.options.headers ? ' and TASK_AGENT_OPENAI_HEADERS' : ''}.`,
      model:
        wrongApi ??
        `Check the name "${model}", in TASK_AGENT_OPENAI_MODEL or --model-for, and TASK_AGENT_OPENAI_BASE_URL.${list}`,
      other: wrongApi ?? 'Check the TASK_AGENT_OPENAI_* settings.',
    };
  }
}

/** A model behind any OpenAI-compatible endpoint. It learns what the endpoint refuses, and stops sending it. */
export function openaiModel(options: OpenAIOptions): Model {
  const { model, baseUrl = OPENAI_URL, apiKey, contextTokens, maxTools } = options;
  const address = addressOf(baseUrl, 'baseUrl');
  const headers = options.headers && checkHeaders(options.headers, 'headers');
  const endpoint = new Endpoint(address, { ...options, headers, api: checkApi(options.api, 'api') });
  const secrets = [...(apiKey ? [apiKey] : []), ...secretsInHeaders(headers ?? {})];
  declareSecrets(secrets);

  const call = async (request: ModelRequest): Promise<ModelReply> => {
    try {
      return await endpoint.ask(request);
    } catch (error) {
      request.signal.throwIfAborted();
      const cause = `The connection to ${new URL(address.url).origin} failed: ${messageOf(rootCause(error))}`;
      const failure = error instanceof ModelError ? error : new ModelError(cause, 'passing');
      // Servers quote the key that they reject.
      for (const secret of secrets)
        if (secret.length >= 8) failure.message = failure.message.replaceAll(secret, '[key]');
      throw failure;
    }
  };
  const prepare = (): void => void endpoint.connected().catch(() => undefined);
  const tier = textOf(options.extraBody?.service_tier) || undefined;
  const whyUnknown = (): Promise<string | undefined> => endpoint.whyUnknown();
  return Object.assign(call, {
    label: model,
    provider: address.url,
    contextTokens,
    maxTools,
    // Anthropic's compatible layer ignores a file, and gives no sign of that.
    sees: options.sees ?? (new URL(address.url).hostname === 'api.anthropic.com' ? ['picture' as const] : undefined),
    tier,
    prepare,
    whyUnknown,
  });
}

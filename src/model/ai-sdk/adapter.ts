import { declareSecrets, redactor, secretsInHeaders } from '../../settings/secrets.js';
import { messageOf, rootCause, UsageError } from '../../util/errors.js';
import { isObject, type JsonObject, parseJson } from '../../util/json.js';
import { classify, EndpointError, type Remedies } from '../endpoint-error.js';
import { type Model, ModelError, type ModelLimits, type ModelReply, type ModelRequest } from '../model.js';
import {
  formatToSend,
  learnSchemas,
  NO_SCHEMA_QUIRKS,
  relaxSchemas,
  type SchemaQuirks,
  toolRefusal,
  toolsToSend,
} from '../schema-quirks.js';
import { toPrompt } from './prompt.js';
import { readStream, tierIn } from './reply.js';

/** What is needed of an AI SDK provider's model. Versions 2, 3 and 4 of its interface all fit. */
export interface AiSdkLanguageModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doStream(options: object): PromiseLike<{ stream: unknown }>;
}

export interface AiSdkOptions extends ModelLimits, Pick<Model, 'sees'> {
  /** Passed with every call, as to the AI SDK's own functions: for a thinking budget, say. */
  providerOptions?: Record<string, JsonObject>;
  maxOutputTokens?: number;
  temperature?: number;
  /** Whether to ask for prompt caching, where the provider needs asking. Default: true. */
  cache?: boolean;
}

/** Claude caches only up to a mark, whoever serves it, and so does Nova. Other providers cache unasked. */
function cacheMarkOf({ provider, modelId }: AiSdkLanguageModel): JsonObject | undefined {
  if (/bedrock/.test(provider) && !/anthropic/.test(provider)) {
    return /claude|nova/.test(modelId) ? { bedrock: { cachePoint: { type: 'default' } } } : undefined;
  }
  return /anthropic|claude/.test(`${provider} ${modelId}`)
    ? { anthropic: { cacheControl: { type: 'ephemeral' } } }
    : undefined;
}

const KEY_VARIABLES: Record<string, string[]> = {
  google: ['GOOGLE_GENERATIVE_AI_API_KEY', 'GOOGLE_VERTEX_API_KEY'],
  gateway: ['AI_GATEWAY_API_KEY'],
  'amazon-bedrock': ['AWS_BEARER_TOKEN_BEDROCK', 'AWS_SECRET_ACCESS_KEY'],
  anthropic: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'],
};

function keyVariables(model: AiSdkLanguageModel): string[] {
  const [provider = ''] = model.provider.split('.');
  return KEY_VARIABLES[provider] ?? [`${provider.toUpperCase().replace(/\W/g, '_')}_API_KEY`];
}

/** The interface does not tell a model's key. The official providers keep their headers here, and read these variables. */
function keysOf(model: AiSdkLanguageModel): string[] {
  const keys = keyVariables(model).flatMap((name) => process.env[name] || []);
  const headers = 'config' in model && isObject(model.config) ? model.config.headers : undefined;
  try {
    // An asynchronous one would fetch a token.
    const made: unknown = typeof headers === 'function' && headers.constructor === Function ? headers() : undefined;
    if (made instanceof Promise) made.catch(() => undefined);
    return [...keys, ...secretsInHeaders(isObject(made) ? made : {})];
  } catch {
    // It has no key, which its first call will say.
    return keys;
  }
}

/** A provider's error as the endpoint sent it. Nothing for one that never came from an endpoint. */
function asEndpointError(error: unknown): EndpointError | undefined {
  if (!isObject(error) || error instanceof ModelError) return undefined;
  const { statusCode, responseBody, responseHeaders } = error;
  // An error in a stream is the provider's own JSON.
  if (typeof statusCode !== 'number') return error instanceof Error ? undefined : new EndpointError(200, { error });
  const body = typeof responseBody === 'string' && responseBody ? responseBody : messageOf(error);
  const get = (name: string): string | null => (isObject(responseHeaders) && responseHeaders[name]?.toString()) || null;
  return new EndpointError(statusCode, parseJson(body) ?? body, { get });
}

function asModelError(error: unknown, provider: string): ModelError {
  if (error instanceof ModelError) return error;
  const isSetUp = error instanceof Error && /^AI_(Load|Invalid(Argument|Prompt)|NoSuch|Unsupported)/.test(error.name);
  return isSetUp
    ? new ModelError(`${messageOf(error)}${/^AI_Load/.test(error.name) ? ' Providers do not read .env.' : ''}`, 'final')
    : new ModelError(`The call to ${provider} failed: ${messageOf(rootCause(error))}`, 'passing');
}

function isStream(value: unknown): value is AsyncIterable<unknown> {
  return isObject(value) && Symbol.asyncIterator in value;
}

/** Any AI SDK provider's model as a `Model`, such as `aiSdkModel(anthropic('claude-sonnet-5-5'))`. */
export function aiSdkModel(languageModel: AiSdkLanguageModel, options: AiSdkOptions = {}): Model {
  if (typeof languageModel?.doStream !== 'function' || languageModel.specificationVersion === 'v1') {
    throw new UsageError(
      "aiSdkModel needs a provider's model from AI SDK 5 or later, such as anthropic('claude-sonnet-5-5').",
    );
  }
  const { provider, modelId } = languageModel;
  const { contextTokens, maxTools, sees, cache = true, ...settings } = options;
  const source = `${provider} ${modelId}`;
  const cacheMark = cache ? cacheMarkOf(languageModel) : undefined;
  const keys = keysOf(languageModel);
  declareSecrets(keys);
  const remedies: Remedies = {
    key: `Check the key of the provider, which is usually ${keyVariables(languageModel)[0]}.`,
    model: `Check the model's name (now "${modelId}") and the provider's URL.`,
    other: 'Check the settings given to the provider and to aiSdkModel.',
  };
  let known = NO_SCHEMA_QUIRKS;

  async function send(request: ModelRequest, quirks: SchemaQuirks): Promise<unknown> {
    const format = formatToSend(request, quirks);
    const tools = toolsToSend(request, quirks).map(({ parameters: inputSchema, ...tool }) => ({
      type: 'function',
      ...tool,
      inputSchema,
    }));
    const { stream } = await languageModel.doStream({
      ...settings,
      prompt: toPrompt(request, { source, version: languageModel.specificationVersion, cacheMark }),
      tools: tools.length > 0 ? tools : undefined,
      responseFormat: format && { type: 'json', name: request.call, ...format },
      abortSignal: request.signal,
      headers: { 'X-Task-Agent-Call': request.call },
    });
    return stream;
  }

  async function ask(request: ModelRequest): Promise<ModelReply> {
    for (let quirks = known; ; ) {
      let stream: unknown;
      try {
        stream = await send(request, quirks);
        if (!isStream(stream)) throw new ModelError(`The provider ${provider} gave no stream.`, 'final');
        const reply = await readStream(stream, request.onText);
        known = learnSchemas(known, quirks, request);
        return { ...reply, echo: { source, ...reply.echo } };
      } catch (thrown) {
        const error = asEndpointError(thrown);
        if (!error) throw asModelError(thrown, provider);
        const verdict = classify(error, remedies);
        if (stream || verdict.kind === 'too_long' || verdict.hints.isSafetyStop) throw verdict;
        const relaxed = relaxSchemas(quirks, request, error);
        if (!relaxed) throw toolRefusal(request, quirks, error) ?? verdict;
        quirks = relaxed;
      }
    }
  }

  const call = (request: ModelRequest): Promise<ModelReply> =>
    ask(request).catch((error: Error) => {
      request.signal.throwIfAborted();
      throw Object.assign(error, { message: redactor(keys)(error.message) });
    });
  return Object.assign(call, {
    label: modelId,
    provider,
    contextTokens,
    maxTools,
    sees,
    tier: tierIn(settings.providerOptions),
  });
}

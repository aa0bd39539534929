import { OPENAI_URL } from '../../settings/endpoint.js';
import { messageOf, rootCause } from '../../task/errors.js';
import type { JsonObject } from '../../task/text.js';
import { type Model, ModelError, type ModelReply, type ModelRequest } from '../model.js';
import { classify, EndpointError } from './errors.js';
import { readCompletion } from './reply.js';
import { adapt, type Quirks, type Target, toBody } from './request.js';
import type { Send } from './transport.js';

export interface OpenAIOptions {
  model: string;
  /** Default: OpenAI's own. */
  baseUrl?: string;
  /** A local server needs none. */
  apiKey?: string;
  /** Fields added to every request, such as `temperature` or `max_tokens`. */
  extraBody?: JsonObject;
}

/** A model behind any OpenAI-compatible endpoint. It learns what the endpoint refuses, and stops sending it. */
export function openaiModel({ model, baseUrl = OPENAI_URL, apiKey, extraBody = {} }: OpenAIOptions): Model {
  const { origin, pathname } = new URL(baseUrl);
  const target: Target = { model, source: `${origin}${pathname} ${model}`, extraBody };
  let transport: Promise<Send> | undefined;
  const connected = (): Promise<Send> => {
    transport ??= import('./transport.js').then(({ connect }) => connect(baseUrl, apiKey));
    return transport;
  };
  let known: Quirks = { format: 0, refused: new Set() };

  async function ask(request: ModelRequest): Promise<ModelReply> {
    const send = await connected();
    for (let quirks = known; ; ) {
      const body = toBody(request, target, quirks);
      try {
        const { reasoning, ...reply } = readCompletion(await send(body, request));
        // A refusal of the user's own output schema says nothing about ours.
        const format = request.call === 'final' ? known.format : Math.max(known.format, quirks.format);
        known = { format, refused: new Set([...known.refused, ...quirks.refused]) };
        return { ...reply, echo: { source: target.source, ...reasoning } };
      } catch (error) {
        if (!(error instanceof EndpointError)) throw error;
        const verdict = classify(error, model);
        const refusal = verdict.kind === 'final' && (error.status === 400 || error.status === 422);
        const badGrammar = error.status >= 500 && /grammar|schema|response_format/i.test(error.body);
        const next = refusal || badGrammar ? adapt(quirks, body, error.body) : undefined;
        if (!next) throw verdict;
        quirks = next;
      }
    }
  }

  const call = async (request: ModelRequest): Promise<ModelReply> => {
    try {
      return await ask(request);
    } catch (error) {
      request.signal.throwIfAborted();
      const failure =
        error instanceof ModelError
          ? error
          : new ModelError(`The connection to ${origin} failed: ${messageOf(rootCause(error))}`, 'passing');
      // Servers quote the key that they reject.
      if (apiKey && apiKey.length >= 8) failure.message = failure.message.replaceAll(apiKey, '[key]');
      throw failure;
    }
  };
  return Object.assign(call, { label: model, prepare: () => void connected().catch(() => undefined) });
}

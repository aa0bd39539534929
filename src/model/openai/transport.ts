import OpenAI from 'openai';
import type { JsonObject } from '../../task/text.js';
import type { ModelRequest } from '../model.js';
import { EndpointError } from './errors.js';

/** Posts a chat completion and gives the body of a 200. Any other status is an `EndpointError`. */
export type Send = (body: JsonObject, request: ModelRequest) => Promise<string>;

/** The package drops error bodies of unusual shape; this keeps them. */
class Client extends OpenAI {
  protected override makeStatusError(status: number, body: object, text: string | undefined, headers: Headers): never {
    throw new EndpointError(status, body ?? text, headers);
  }
}

const NO_TIMEOUT: number = 2 ** 31 - 1;

export async function connect(baseURL: string, apiKey: string | undefined): Promise<Send> {
  const { EnvHttpProxyAgent, Agent, fetch } = await import('undici');
  // Node's own fetch gives up on a silent server after 300 s; the request's signal is the only limit here.
  const timeouts = { headersTimeout: 0, bodyTimeout: 0 };
  const loopback = ['localhost', '127.0.0.1', '[::1]'].includes(new URL(baseURL).hostname);
  const proxied = !loopback && Object.keys(process.env).some((name) => /^https?_proxy$/i.test(name));
  const client = new Client({
    baseURL,
    apiKey: apiKey ?? 'none',
    defaultHeaders: apiKey ? {} : { Authorization: null },
    maxRetries: 0,
    timeout: NO_TIMEOUT,
    logLevel: 'off',
    fetch,
    fetchOptions: { dispatcher: proxied ? new EnvHttpProxyAgent(timeouts) : new Agent(timeouts) },
  });
  return async (body, { call, signal }) => {
    const request = client.post('/chat/completions', { body, signal, headers: { 'X-Task-Agent-Call': call } });
    return (await request.asResponse()).text();
  };
}

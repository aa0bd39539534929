import { createAnthropic } from '@ai-sdk/anthropic';
import { createDeepSeek } from '@ai-sdk/deepseek';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import * as anthropic4 from 'anthropic-4';
import * as deepseek4 from 'deepseek-4';
import * as google4 from 'google-4';
import * as openai4 from 'openai-4';
import { aiSdkModel, openaiModel } from '../../src/index.js';
import { endpoint } from '../support/cli.js';
import { sendEvents } from '../support/endpoint.js';
import { anthropic } from './anthropic.js';
import { deepseek, geminiCompatible, openaiChat } from './chat.js';
import { filesFault } from './common.js';
import { gemini } from './gemini.js';
import { responses } from './responses.js';

/* Mocks that refuse what the providers refuse, each under the clients that people use for it. */

const bySdk = (create, name) => (baseURL, limits) =>
  aiSdkModel(create({ baseURL, apiKey: 'sk-test-0123456789' })(name), limits);
const direct = (model, api) => (baseUrl, limits) => openaiModel({ model, baseUrl, api, ...limits });

export const CLIENTS = {
  'Anthropic, provider interface 3': [anthropic, bySdk(createAnthropic, 'claude-sonnet-5-5')],
  'Anthropic, provider interface 4': [anthropic, bySdk(anthropic4.createAnthropic, 'claude-sonnet-5-5')],
  'DeepSeek, provider interface 3': [deepseek, bySdk(createDeepSeek, 'deepseek-v4-pro')],
  'DeepSeek, provider interface 4': [deepseek, bySdk(deepseek4.createDeepSeek, 'deepseek-v4-pro')],
  'DeepSeek, by its URL': [deepseek, direct('deepseek-v4-pro')],
  'Gemini, provider interface 3': [gemini, bySdk(createGoogleGenerativeAI, 'gemini-3.8-flash')],
  'Gemini, provider interface 4': [gemini, bySdk(google4.createGoogleGenerativeAI, 'gemini-3.8-flash')],
  'Gemini, by its URL': [geminiCompatible, direct('gemini-3.8-flash')],
  'OpenAI, provider interface 3': [responses, bySdk(createOpenAI, 'gpt-5.6-terra')],
  'OpenAI, provider interface 4': [responses, bySdk(openai4.createOpenAI, 'gpt-5.6-terra')],
  'OpenAI, by its URL': [responses, direct('gpt-5.6-terra', 'responses')],
};

/** It has no reasoning to hand back, so only the tests of files use it. */
export const PLAIN_CHAT = { 'OpenAI, on Chat Completions': [openaiChat, direct('gpt-4.1', 'chat')] };

export const ONE_OF_EACH = [
  'Anthropic, provider interface 4',
  'DeepSeek, by its URL',
  'Gemini, provider interface 3',
  'OpenAI, by its URL',
];

/**
 * `think` gets `{ call, messages, tools, files, prompt, body }`. It gives text, JSON, `{ text, calls: [{ name, args }], cut }`, or
 * `{ status, message }` for an error. A reply that is `cut` ends cleanly before its last events.
 */
export async function strictModel(client, think, limits = {}) {
  const [provider, connect] = CLIENTS[client] ?? PLAIN_CHAT[client];
  const [refused, seen] = [[], []];
  const server = await endpoint(async ({ call, body }, { send, response }) => {
    const read = provider.read(body);
    const files = provider.files(body);
    const fault = provider.fault(body, read) ?? filesFault(files);
    if (fault) return refused.push(fault) && send(400, provider.error(fault));
    const prompt = read.messages.map(({ content }) => content).join('\n');
    const request = { call, ...read, files, prompt, body, handedBack: provider.handedBack(body) };
    seen.push(request);
    const thought = await think(request);
    if (thought.status) return send(thought.status, provider.error(thought.message));
    const isReply = thought.calls || thought.text;
    const reply = isReply ? thought : { text: typeof thought === 'string' ? thought : JSON.stringify(thought) };
    const { events, end } = provider.stream(body, { text: '', calls: [], ...reply });
    sendEvents(response, ...events, ...(reply.cut ? [] : end));
    response.end();
  });
  return { model: connect(server.url, limits), url: server.url, refused, seen };
}

export const calling = (name, args = {}) => ({ calls: [{ name, args }] });

// Replies in the shapes that endpoints send, and what must be read from each. Model-written and model-labelled.

const json = (model, body, expect, status = 200) => ({
  model,
  status,
  contentType: 'application/json',
  body: JSON.stringify(body),
  expect,
});
const stream = (model, documents, expect, end = '\n\n') => ({
  model,
  status: 200,
  contentType: 'text/event-stream',
  body: documents.map((one) => (typeof one === 'string' ? one : `data: ${JSON.stringify(one)}`) + end).join(''),
  expect,
});

const usage = { prompt_tokens: 900, completion_tokens: 40, total_tokens: 940 };
const whole = (message, finish_reason = 'stop', more = {}) => ({
  choices: [{ message, finish_reason }],
  usage,
  ...more,
});
const delta = (fields, finish_reason = null) => ({ choices: [{ index: 0, delta: fields, finish_reason }] });
const wish = (name, args, fields = {}) => ({ type: 'function', function: { name, arguments: args }, ...fields });
const says = (text, finishReason = 'stop') => ({ text, finishReason });
const OSLO = { name: 'weather', args: { city: 'Oslo' } };
const BERGEN = { name: 'weather', args: { city: 'Bergen' } };
const calls = (...toolCalls) => ({ toolCalls, finishReason: 'tool_calls' });
const DONE = 'data: [DONE]';

export const CHAT_REPLIES = [
  json('plain', whole({ content: 'Rain.' }), says('Rain.')),
  json('cut off', whole({ content: 'Rain and' }, 'length'), says('Rain and', 'length')),
  json('reasoning beside the text', whole({ content: 'Rain.', reasoning_content: 'Clouds mean rain.' }), says('Rain.')),
  json(
    'cached and reasoning tokens',
    whole({ content: 'Rain.' }, 'stop', {
      usage: {
        ...usage,
        prompt_tokens_details: { cached_tokens: 768 },
        completion_tokens_details: { reasoning_tokens: 32 },
      },
    }),
    says('Rain.'),
  ),
  json(
    'a call with no text',
    whole({ content: null, tool_calls: [wish('weather', '{"city":"Oslo"}', { id: 'a' })] }, 'tool_calls'),
    calls(OSLO),
  ),
  stream(
    'text in pieces, with comments and CRLF',
    [
      ': keep-alive',
      delta({ role: 'assistant' }),
      delta({ content: 'Regn på ' }),
      delta({ content: 'Vestlandet ☔' }, 'stop'),
      { choices: [], usage },
      DONE,
    ],
    says('Regn på Vestlandet ☔'),
    '\r\n\r\n',
  ),
  stream('no usage and no end mark', [delta({ content: 'Rain.' }), delta({}, 'stop')], says('Rain.')),
  stream(
    'two calls whose pieces alternate',
    [
      delta({ tool_calls: [wish('weather', '{"city":', { id: 'a', index: 0 })] }),
      delta({ tool_calls: [wish('weather', '{"ci', { id: 'b', index: 1 })] }),
      delta({ tool_calls: [{ index: 0, function: { arguments: '"Oslo"}' } }] }),
      delta({ tool_calls: [{ index: 1, function: { arguments: 'ty":"Bergen"}' } }] }, 'tool_calls'),
      DONE,
    ],
    calls(OSLO, BERGEN),
  ),
  stream(
    'two calls with the same index',
    [
      delta({ tool_calls: [wish('weather', '{"city":"Oslo"}', { id: 'a', index: 0 })] }),
      delta({ tool_calls: [wish('weather', '{"city":"Bergen"}', { id: 'b', index: 0 })] }, 'tool_calls'),
      DONE,
    ],
    calls(OSLO, BERGEN),
  ),
  stream(
    'an error in the stream',
    [delta({ content: 'Ra' }), { error: { message: 'The upstream went away', code: 502 } }],
    { error: true },
  ),
  json('an error with status 200', { error: { message: 'No capacity' } }, { error: true }),
  json('a wrong key', { error: { message: 'Bad key', code: 'invalid_api_key' } }, { error: true }, 401),
];

const counted = {
  input_tokens: 900,
  input_tokens_details: { cached_tokens: 768 },
  output_tokens: 40,
  total_tokens: 940,
};
const used = { usage: { input: 900, cached: 768, output: 40 } };
const response = (...output) => ({ object: 'response', status: 'completed', output, usage: counted });
const message = (text) => ({ type: 'message', id: 'm', role: 'assistant', content: [{ type: 'output_text', text }] });
const thought = {
  type: 'reasoning',
  id: 'r',
  summary: [{ type: 'summary_text', text: 'Clouds mean rain.' }],
  encrypted_content: 'x',
};
const asks = ({ name, args }, call_id) => ({ type: 'function_call', call_id, name, arguments: JSON.stringify(args) });
const items = (...output) => [
  ...output.map((item, output_index) => ({ type: 'response.output_item.done', output_index, item })),
  { type: 'response.completed', response: response(...output) },
];
const piece = (text) => ({ type: 'response.output_text.delta', output_index: 1, delta: text });

export const RESPONSES_REPLIES = [
  json('plain', response(message('Rain.')), { text: 'Rain.', ...used }),
  json('reasoning first', response(thought, message('Rain.')), { text: 'Rain.', ...used }),
  json('two calls', response(thought, asks(OSLO, 'a'), asks(BERGEN, 'b')), { toolCalls: [OSLO, BERGEN], ...used }),
  stream(
    'text in pieces, after a summary of the reasoning',
    [
      { type: 'response.reasoning_summary_text.delta', delta: 'Clouds' },
      piece('Ra'),
      piece('in.'),
      ...items(thought, message('Rain.')),
    ],
    { text: 'Rain.', ...used },
  ),
  stream('a streamed call', items(asks(OSLO, 'a')), { toolCalls: [OSLO], ...used }),
  json('a wrong key', { error: { message: 'Bad key', code: 'invalid_api_key' } }, { error: true }, 401),
];

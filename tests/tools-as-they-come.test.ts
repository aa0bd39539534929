import { z } from 'zod';
import { mcpTools, openaiModel } from '../src/index.js';
import { promptTokens } from '../src/model/model.js';
import { cli, endpoint } from './support/cli.js';
import { completion, stepReply, wireCall } from './support/endpoint.js';
import {
  agentWith,
  call,
  callingOnce,
  callsOf,
  openRequests,
  spyTool,
  stepper,
  toolResults,
} from './support/harness.js';
import { manyTools, mcpFile, rawServer } from './support/mcp.js';

const reader = (name, options = {}) => spyTool(name, { effect: 'read', ...options });
const offered = ({ tools }) => tools.map(({ name }) => name);
const hostTools = (count) =>
  manyTools(count).map(({ name, description, inputSchema: schema }) => reader(name, { description, schema }));

test('a call that is written as text asks like any other, and is never the result of its step', async () => {
  const label = spyTool('label');
  const markup = '<tool_call>{"name":"label","arguments":{"to":"c1"}}</tool_call>';
  const model = stepper(1, { execute: [`${markup}\nDone!`, markup, 'labelled'] });
  const asked = [];
  const onRequest = ({ args }) => asked.push(args) && { decision: 'approve' };
  const task = await (await agentWith({ model, tools: [label], onRequest })).run('goal');
  expect([asked, label.calls.length, task.findings]).toEqual([[{ to: 'c1' }], 1, ['labelled']]);
  expect(callsOf(model, 'execute')[1].messages.at(-1).content).toContain('nothing was run');
});

test('arguments are decoded before they are approved, and no number is rounded on its way to or from a tool', async () => {
  const schema = z.object({
    id: z.number().optional(),
    ref: z.string().optional(),
    count: z.int().optional(),
    tags: z.array(z.string()).optional(),
  });
  const fetch = spyTool('fetch', { schema, run: () => ({ next: 9007199254740995n }) });
  const execute = callingOnce(
    call('fetch', '{"id":9007199254740993}'),
    call('fetch', '{"ref":9007199254740993,"count":"3","tags":"[\\"a\\"]"}'),
  );
  const agent = await agentWith({ model: stepper(1, { execute }), tools: [fetch] });
  const { id, result } = await agent.start('goal');
  const [request] = await openRequests(agent.client, id);
  expect(await cli(['edit', id, '--args', '{"id": 9007199254740993}'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('would be rounded'),
  });
  await agent.client.approve(id);
  expect((await result()).toolCalls.map((made) => made.result)).toEqual([
    expect.stringContaining('9007199254740993 would be rounded to 9007199254740992'),
    '{"next":"9007199254740995"}',
  ]);
  const meant = { ref: '9007199254740993', count: 3, tags: ['a'] };
  expect([request.args, fetch.calls.map(({ args }) => args)]).toEqual([meant, [meant]]);
});

test('an output that would be rounded is asked for again', async () => {
  const model = stepper(1, { final: ['{"id":9007199254740993,"month":"2026-12"}', '{"id":7,"month":"2026-12"}'] });
  const outputSchema = {
    type: 'object',
    properties: { id: { type: 'integer' }, month: { type: 'string', pattern: '^\\d{4}\\-\\d{2}$' } },
  };
  expect((await (await agentWith({ model })).run('goal', { outputSchema })).output).toEqual({
    id: 7,
    month: '2026-12',
  });
});

test.each([
  [500, 128_000],
  [60, 4096],
])(
  'among %i tools with a context of %i tokens, the model finds its tool by searching',
  async (count, contextTokens) => {
    const execute = (request) =>
      [call('search_tools', { query: 'archiving orders' }), call(offered(request).at(-1), { id: 'o-1' })][
        toolResults(request).length
      ] ?? 'done';
    const model = stepper(1, { execute });
    const tools = [mcpTools(mcpFile({ crm: rawServer([{ tools: manyTools(count) }]) }), {}), reader('own')];
    const task = await (await agentWith({ model, tools, contextTokens })).run('Tidy up');
    expect([task.status, task.toolCalls[1].result]).toEqual(['completed', 'archive_order got {"id":"o-1"}']);
    const [first, second] = callsOf(model, 'execute').map(offered);
    expect([first, second.slice(0, 4)]).toEqual(Array(2).fill(['search_tools', 'read_artifact', 'run_script', 'own']));
    expect(Math.max(...model.requests.map(promptTokens))).toBeLessThan(Math.min(contextTokens * 0.8, 13_000));
  },
);

test("a step starts with the tools that its action speaks of, and a search stays within the step's source", async () => {
  const tools = [
    ...hostTools(200).map((tool) => ({ ...tool, source: 'db' })),
    reader('merge_invoice_scans', { source: 'web' }),
    reader('search_tools'),
  ];
  const model = stepper(1, {
    plan: { steps: [{ action: 'Export the coupons, then call get_lead', source: 'db', then: 'review' }] },
    execute: callingOnce(call('search_more_tools', { query: 'merge invoice scans' })),
  });
  const task = await (await agentWith({ model, tools })).run('goal', { mode: 'fixed' });
  expect(offered(callsOf(model, 'execute')[0]).slice(0, 5)).toEqual([
    'search_more_tools',
    'read_artifact',
    'run_script',
    'get_lead',
    'export_coupon',
  ]);
  expect(task.toolCalls[0].result).toMatch(
    /^You can now call:\n- merge_invoice: (?![\s\S]*_scans).*No tool has the words: scans.*made of these: search, list/s,
  );
});

async function runAgainst(refuse, tools, tasks = 1) {
  const server = await endpoint((request, { send }) => {
    const message = refuse((request.body.tools ?? []).map((tool) => tool.function));
    if (message) return send(400, { error: { message } });
    if (request.call !== 'execute') return stepReply(request, 1);
    return request.body.messages.length === 2 ? wireCall(tools[0].name, { id: 'NOT LEGAL' }) : 'done';
  });
  const agent = await agentWith({
    model: openaiModel({ model: 'm', baseUrl: server.url }),
    tools,
    deny: ['run_script'],
  });
  const done = [];
  while (done.length < tasks) done.push(await agent.run('goal', { mode: 'fixed' }));
  return {
    done,
    sent: server.requests.flatMap(({ call, body }) =>
      call === 'execute' ? [body.tools.map((tool) => tool.function)] : [],
    ),
  };
}

test('a tool that the endpoint still refuses is named and left out from then on', async () => {
  const refuse = (tools) =>
    tools.some(({ name }) => name === 'odd') && "Invalid 'tools[1].function.description': it must include less.";
  const { done, sent } = await runAgainst(refuse, [reader('good'), reader('odd')], 2);
  expect(done).toMatchObject([
    {
      status: 'completed',
      warnings: [expect.stringMatching(/The tool odd is left out.*include less/)],
      usage: { modelCalls: 5 },
    },
    { status: 'completed' },
  ]);
  expect(sent.map((tools) => tools.length)).toEqual([3, 2, 2, 2, 2]);
});

test("an endpoint's own limit on tools is learnt from its refusal", async () => {
  const refuse = ({ length }) =>
    length > 20 && `Invalid 'tools': array too long. Expected an array with maximum length 20, but got ${length}.`;
  const { done, sent } = await runAgainst(refuse, hostTools(50));
  expect([done[0].status, sent.map((tools) => tools[0].name)]).toEqual([
    'completed',
    ['list_invoice', 'search_tools', 'search_tools'],
  ]);
});

test('a pattern is hidden only from a server that refuses it, and is enforced either way', async () => {
  const idOf = (tools) => tools[0].parameters.properties.id;
  const taken = await runAgainst(() => false, hostTools(1));
  const refused = await runAgainst(
    (tools) => tools[0] && idOf(tools).pattern && "Pattern must start with '^'",
    hostTools(1),
  );
  expect([taken, refused].map(({ sent }) => sent.map((tools) => 'pattern' in idOf(tools)))).toEqual([
    [true, true],
    [true, false, false],
  ]);
  expect(idOf(refused.sent[1]).description).toContain('Must match ^[a-z0-9-]+$');
  expect(refused.done[0].toolCalls[0].result).toContain('must match pattern');
});

test('a server that counts exactly its small context is suspected of cutting the prompt, and far past it no reply is used', async () => {
  const usage = { prompt_tokens: 4096, completion_tokens: 1 };
  const server = await endpoint((request, { send }) => send(200, { ...completion(stepReply(request, 1)), usage }));
  const agent = await agentWith({ model: openaiModel({ model: 'm', baseUrl: server.url }) });
  expect((await agent.run('word '.repeat(2800))).warnings).toEqual([
    expect.stringContaining('cutting prompts silently'),
  ]);
  expect(await agent.run('word '.repeat(8000))).toMatchObject({
    reason: 'model_error',
    detail: expect.stringContaining('read only 4,096 tokens'),
  });
});

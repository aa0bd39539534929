// Compiled by tests/types.test.ts against the built package, and never run.
import { type Check, createAgent, type Task } from 'task-agent';
import { TaskClient } from 'task-agent/client';
import { fakeModel } from 'task-agent/testing';
import { defineTool } from 'task-agent/tools';
import * as v from 'valibot';
import { z } from 'zod';

declare module 'task-agent' {
  interface Register {
    metadata: { customer: string };
  }
}

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function typeOf<Actual>(value: Actual): {
  is<Expected>(...proof: Same<Actual, Expected> extends true ? [] : [never]): void;
};

const refund = defineTool({
  name: 'refund',
  description: '',
  schema: v.object({ amount: v.number() }),
  run(args, { metadata }) {
    typeOf(args).is<{ amount: number }>();
    typeOf(metadata).is<{ customer: string }>();
  },
});
const dated = defineTool({
  name: 'dated',
  description: '',
  schema: z.object({ on: z.string().transform((text) => new Date(text)) }),
  run: ({ on }) => typeOf(on).is<Date>(),
});
const plain = defineTool({
  name: 'plain',
  description: '',
  schema: { type: 'object' },
  run: (args) => typeOf(args).is<Record<string, unknown>>(),
});
const check: Check = ({ metadata }) => metadata.customer.length > 0;

const agent = await createAgent({
  model: fakeModel(),
  tools: [refund, dated, plain],
  check,
  defaults: { outputSchema: z.object({ total: z.number() }), maxSteps: 5 },
  onRequest: (_, { metadata }) => void typeOf(metadata.customer).is<string>(),
});
typeOf((await agent.run('goal')).output).is<{ total: number } | undefined>();
typeOf((await agent.run('goal', { outputSchema: v.array(v.string()) })).output).is<string[] | undefined>();
typeOf((await (await agent.start('goal', { outputSchema: z.boolean() })).result()).output).is<boolean | undefined>();
typeOf(await (await createAgent()).run('goal', { outputSchema: { type: 'string' } })).is<Task>();
// @ts-expect-error The customer is a text.
await agent.run('goal', { metadata: { customer: 7 } });

const client = await TaskClient.connect();
typeOf((await client.result('id', { outputSchema: z.number() })).output).is<number | undefined>();
typeOf((await client.list())[0]?.metadata.customer).is<string>();
// @ts-expect-error A schedule needs its cron expression.
await client.addSchedule('goal', {});

// What the examples in the docs leave to the reader.
import type { PayloadCodec } from '@temporalio/common';
import type { Hono, MiddlewareHandler } from 'hono';
import type { Agent, AnyTool, LongTermMemory, ModelReply, ModelRequest, TaskClient } from 'task-agent';

declare global {
  const agent: Agent;
  const client: TaskClient;
  const id: string;
  const taskId: string;
  const refund: AnyTool;
  const body: { eventId: string };
  const codec: PayloadCodec;
  const host: Hono;
  const requireLogin: MiddlewareHandler;
  const myVectorStore: LongTermMemory;
  const payments: {
    refund(tenant: string | undefined, order: string, amount: number, options: object): Promise<{ refused?: string }>;
    find(key: string): Promise<'paid' | 'rejected' | undefined>;
  };
  function askOnChat(question: string, signal: AbortSignal): Promise<boolean>;
  function myAgent(action: string): Promise<string>;
  function myProvider(request: Partial<ModelRequest>): Promise<ModelReply>;
}

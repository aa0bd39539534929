import { compileSchema } from '../schema/json-schema.js';
import { UsageError } from '../util/errors.js';
import { isObject } from '../util/json.js';
import { parse, taskInputSchema } from './config.js';
import { createMemory } from './reducer.js';
import type { TaskMemory } from './state.js';

/** Away from the embedded server a heartbeat may cost money, so a dead worker is noticed later. */
const REMOTE_HEARTBEAT_SECONDS: number = 30;

/** Checks a task's input, and gives the memory that the task starts with. Its goal is still whole. */
export async function admit(input: unknown, id: string, at: string, isEmbedded: boolean = true): Promise<TaskMemory> {
  const { outputKey: key, files, ...settings } = isObject(input) ? input : { outputKey: undefined, files: undefined };
  if (files !== undefined)
    throw new UsageError(
      'files can go only with one task, from the CLI, the library or the HTTP API, which store them.',
    );
  const outputKey = typeof key === 'string' ? key : undefined;
  const {
    goal,
    id: _,
    follows,
    name,
    metadata,
    tenant,
    ...config
  } = parse(taskInputSchema, isObject(input) ? settings : input);
  if (follows !== undefined)
    throw new UsageError('follows needs the CLI, the library or the HTTP API, which read the earlier task.');
  if (config.outputSchema) await compileSchema(config.outputSchema, 'The output schema');
  if (!isEmbedded) config.llmHeartbeat ??= REMOTE_HEARTBEAT_SECONDS;
  // Naming a scope is a request for memory.
  const memory = config.memory || config.memoryScope !== undefined;
  return createMemory({
    id,
    name,
    goal: { text: goal },
    config: { ...config, memory },
    metadata,
    tenant,
    outputKey,
    at,
  });
}

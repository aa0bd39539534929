import { compileSchema } from '../schema/json-schema.js';
import { decodeText, readUserJson } from '../settings/files.js';
import { GOAL_TOO_LONG, MAX_GOAL_BYTES, parse, type TaskOptions, taskInputSchema } from '../task/config.js';
import { UsageError } from '../util/errors.js';
import { flagName, type TaskFlags } from './flags.js';
import { readFiles } from './read-files.js';

function readMeta(pairs: string[]): Record<string, string> {
  const entries = pairs.map((pair) => {
    const [, key, value = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (key === undefined) throw new UsageError(`--meta needs KEY=VALUE, not "${pair}".`);
    return [key, value];
  });
  return Object.fromEntries(entries);
}

async function goalFromStdin(): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin) {
    bytes += chunk.length;
    // As UTF-16 with CRLF, a goal can be four times its own size.
    if (bytes > 4 * MAX_GOAL_BYTES + 8) throw new UsageError(`The goal ${GOAL_TOO_LONG}.`);
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks), 'The goal').replace(/\n$/, '');
}

/** The goal and settings that the command line gives, checked before anything is started. */
export async function readTaskInput(given: string, flags: TaskFlags): Promise<{ goal: string; options: TaskOptions }> {
  const { outputSchema: file, mode, meta } = flags;
  const input = {
    ...Object.fromEntries(Object.keys(taskInputSchema.shape).map((key) => [key, flags[key]])),
    goal: given === '-' ? await goalFromStdin() : given,
    mode: typeof mode === 'string' ? mode.toLowerCase() : undefined,
    outputSchema: typeof file === 'string' ? readUserJson(file, 'The output schema') : undefined,
    metadata: meta && readMeta(meta),
  };
  const { goal, ...options } = parse(taskInputSchema, input, flagName);
  if (options.outputSchema) await compileSchema(options.outputSchema, `The output schema ${file}`);
  const files = await readFiles(flags.file);
  // What no flag gave is left to a config module's defaults.
  return {
    goal,
    options: {
      ...Object.fromEntries(Object.entries(options).filter(([key]) => Reflect.get(input, key) !== undefined)),
      ...(files && { files }),
    },
  };
}

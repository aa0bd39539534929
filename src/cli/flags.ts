import { type Command, Option } from 'commander';
import * as z from 'zod';
import { configSchema, limitsSchema, MODES } from '../task/config.js';
import type { WorkspaceOptions } from '../tools/tool.js';
import { UsageError } from '../util/errors.js';
import type { ConfigFlag } from './config-file.js';

export interface OutputFlags extends ConfigFlag {
  json?: boolean;
  event?: boolean;
}

export interface WorkerFlags extends ConfigFlag, Omit<WorkspaceOptions, 'ownFiles'> {
  /** `demo` is no flag's value: it is how the demo records its own script. */
  llm?: 'openai' | 'fake' | 'demo' | 'none';
  modelFor?: string[];
  fallback?: string[];
  contextTokens?: number;
  contextTokensFor?: string[];
  llmConcurrency?: number;
  tools?: boolean;
  waits?: boolean;
  subtasks?: boolean;
  toolsFrom?: string[];
  workspace?: string;
  check?: string;
  mcp?: string;
  allow?: string[];
  deny?: string[];
  keepToolCalls?: number;
}

/** The values of the flags that come from the task's schema, not yet checked. */
export type TaskFlags = Record<string, unknown> & { id?: string; follows?: string; file?: string[]; meta?: string[] };

export function flagName(key: string): string {
  if (key === 'goal') return 'The goal';
  return key === 'metadata' ? '--meta' : `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

/** Blank text is not zero. The schema says what is wrong with anything that is no number. */
export function toNumber(value: string): number {
  return value.trim() === '' ? Number.NaN : Number(value);
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

const VALUE_NAMES: Record<string, string> = {
  mode: MODES.join('|'),
  maxCost: 'usd',
  session: 'id',
  memoryScope: 'key',
  outputSchema: 'file',
};

/** Several commands have the same settings, and every start of the CLI defines all commands. */
const described: Map<z.ZodObject, z.core.JSONSchema.BaseSchema['properties']> = new Map();

/** A flag for each setting of a schema, with its description and default. */
function addSettings(command: Command, schema: z.ZodObject): Command {
  const properties =
    described.get(schema) ?? z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }).properties ?? {};
  described.set(schema, properties);
  const defaults: Record<string, unknown> = schema.parse({});
  for (const [key, setting] of Object.entries(properties)) {
    const { type, anyOf, description } =
      typeof setting === 'object' ? setting : { type: undefined, anyOf: undefined, description: '' };
    const isDuration = anyOf !== undefined || Array.isArray(type);
    const value = VALUE_NAMES[key] ?? (type === 'integer' ? 'n' : isDuration ? 'duration' : 'text');
    const preset = defaults[key] ? ` (default: ${defaults[key]}${isDuration ? 's' : ''})` : '';
    const option = new Option(type === 'boolean' ? flagName(key) : `${flagName(key)} <${value}>`, description + preset);
    command.addOption(type === 'integer' || type === 'number' ? option.argParser(toNumber) : option);
  }
  return command;
}

export function addTaskFlags(command: Command): Command {
  command
    .optionsGroup('Task:')
    .option('--id <id>', "the task's id")
    .option('--name <text>', "the task's name")
    .option('--tenant <key>', 'whose task it is')
    .option('--follows <id>', "continue an ended task's conversation, with its tools and model");
  return addSettings(command, configSchema)
    .option('--no-interactive', 'ask no questions, though this is a terminal')
    .option('--meta <key=value>', 'your own data, passed to tools (repeatable)', repeated);
}

export function addFileFlag(command: Command): Command {
  return command.option('--file <path>', 'attach a picture, a document or any other file (repeatable)', repeated);
}

export function addLimitFlags(command: Command): Command {
  return addSettings(command.optionsGroup('Raised limits:'), limitsSchema);
}

function workerOptions(): Option[] {
  return [
    new Option('--llm <openai|fake>', 'the endpoint in TASK_AGENT_OPENAI_*, or an offline stand-in').choices([
      'openai',
      'fake',
    ]),
    new Option(
      '--model-for <call=name>',
      'another model for a kind of call, such as check=NAME (repeatable)',
    ).argParser(repeated),
    new Option('--fallback <name>', 'a model to go on with when the one before is down or gone (repeatable)').argParser(
      repeated,
    ),
    new Option(
      '--context-tokens <n>',
      "the size of the model's context (default: its known size, or 128000)",
    ).argParser(toNumber),
    new Option('--context-tokens-for <call=n>', "the same for a kind of call's model (repeatable)").argParser(repeated),
    new Option('--llm-concurrency <n>', 'the most model calls at once (default: 200)').argParser(toNumber),
    new Option('--tools', 'the built-in calculator, current_time and random_number'),
    new Option('--subtasks', 'the tool run_task, for sub-tasks'),
    new Option('--waits', 'the tools sleep and wait_for_event'),
    new Option('--tools-from <module>', 'a module that exports your own tools (repeatable)').argParser(repeated),
    new Option('--workspace <dir>', 'tools to read, change and run the files in this folder'),
    new Option('--check <command>', 'a task is completed only once this command passes'),
    new Option('--sandbox', 'commands can change only the workspace, so they and edits need no approval'),
    new Option('--sandbox-host <host>', 'a host that they can reach; they then ask again (repeatable)').argParser(
      repeated,
    ),
    new Option('--sandbox-read <path>', 'a file or folder that they can read besides (repeatable)').argParser(repeated),
    new Option(
      '--sandbox-write <path>',
      'one that they can write besides, though undo cannot put it back (repeatable)',
    ).argParser(repeated),
    // With both forms neither is the default, so what a task has recorded stands.
    new Option('--agents-md').hideHelp(),
    new Option('--no-agents-md', "leave the workspace's AGENTS.md out of the prompts"),
    new Option('--mcp <file>', 'the tools of the MCP servers in this file'),
    new Option('--keep-tool-calls <n>', "show the model a step's last n calls whole (default: all that fit)").argParser(
      toNumber,
    ),
    new Option(
      '--allow <rule>',
      "make these calls without asking: TOOL, or such as 'run_command(npm test*)' (repeatable)",
    ).argParser(repeated),
    new Option('--deny <rule>', 'never make these calls; it wins over --allow (repeatable)').argParser(repeated),
  ];
}

export function addWorkerFlags(command: Command): Command {
  command.optionsGroup('Worker:');
  for (const option of workerOptions()) command.addOption(option);
  return command;
}

/** For a command that hands its task to other workers: their flags get an error that says where they belong. */
export function refuseWorkerFlags(command: Command): Command {
  for (const option of workerOptions()) {
    command.addOption(option.hideHelp()).on(`option:${option.name()}`, () => {
      throw new UsageError(
        `${option.long} belongs to the worker, not to the task. Give it to \`task-agent worker\`, or use \`task-agent run\`.`,
      );
    });
  }
  return command;
}

/** The flags that only a worker can use. */
export function pickWorkerFlags(flags: object): WorkerFlags {
  const names = workerOptions().map((option) => option.attributeName());
  return Object.fromEntries(
    Object.entries(flags).filter(([name, value]) => names.includes(name) && value !== undefined),
  );
}

export function addConfigFlag(command: Command): Command {
  return command.option('--config <file>', "a module whose default export is the library's worker options");
}

export function addTrustFlag(command: Command): Command {
  return command.option('--trust-env', 'use all of a .env that git tracks').on('option:trust-env', () => {
    process.env.TASK_AGENT_TRUST_ENV = '1';
  });
}

export function addJsonFlag(command: Command): Command {
  return command.optionsGroup('Output:').option('--json', 'print JSON');
}

export function addOutputFlags(command: Command): Command {
  return addJsonFlag(command).option('--event', 'print each event as a line of JSON, in place of the progress');
}

import { Console } from 'node:console';
import { CommanderError } from 'commander';
import { codeOf, messageOf, UsageError } from '../util/errors.js';
import { createProgram } from './program.js';
import { EXIT, note } from './render/terminal.js';

// Standard output is for results alone, whatever a user's tool logs.
globalThis.console = new Console(process.stderr);
process.stdout.on('error', (error) => process.exit(codeOf(error) === 'EPIPE' ? EXIT.ok : EXIT.failed));

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  if (error instanceof UsageError) {
    note(`task-agent: ${error.message.replace(/\s*\n\s*/g, ' ')}`);
    return EXIT.usage;
  }
  note(
    process.env.TASK_AGENT_DEBUG && error instanceof Error
      ? `${error.stack}`
      : `task-agent: ${messageOf(error)} (TASK_AGENT_DEBUG=1 shows more)`,
  );
  return EXIT.failed;
}

try {
  await createProgram(process.argv).parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
// A user's tool may have left a timer or a socket open; the command is over all the same.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
process.exit();

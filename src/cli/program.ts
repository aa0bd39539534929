import { Command, Option } from 'commander';
import { VERSION } from '../settings/version.js';
import { TASK_STATUSES } from '../task/status.js';
import {
  addConfigFlag,
  addFileFlag,
  addJsonFlag,
  addLimitFlags,
  addOutputFlags,
  addTaskFlags,
  addTrustFlag,
  addWorkerFlags,
  refuseWorkerFlags,
  repeated,
  toNumber,
} from './flags.js';
import { safe } from './render/terminal.js';

type Action = (...args: never[]) => Promise<unknown>;

/** Loads a command's code only when it is run. The number that it gives is the exit status. */
function lazy(load: () => Promise<Action>): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    process.exitCode = Number((await Reflect.apply(await load(), undefined, args.slice(0, -1))) ?? 0);
  };
}

const QUEUE = ['--queue <name>', 'the shared queue (default: task-agent)'] as const;
const TENANT = ['--tenant <key>', "only this tenant's"] as const;
const YES = ['--yes', 'do not ask first'] as const;
const BY = ['--by <name>', 'who you are, for the record (default: your user name)'] as const;

/** Describing every command's flags takes a thirtieth of a short command's time, so only a command that `args` name gets its own. */
export function createProgram(args: string[]): Command {
  const program = new Command('task-agent')
    .description('Give it a goal. It plans, acts with tools, checks its own work and delivers, durably.')
    .version(VERSION)
    .exitOverride()
    .configureOutput({
      outputError: (text, write) =>
        write(
          `task-agent: ${safe(
            text
              .replace(/^error: /, '')
              .trim()
              .replace(/\n/g, ' '),
          )}\n`,
        ),
    });
  const command = (usage: string, description: string, ...add: ((command: Command) => Command)[]): Command =>
    addConfigFlag(plain(usage, description, ...add));
  const plain = (usage: string, description: string, ...add: ((command: Command) => Command)[]): Command => {
    const made = program.command(usage).description(description);
    if (args.includes(made.name())) for (const more of add) more(made);
    return addTrustFlag(made.optionsGroup('Options:'));
  };

  program.commandsGroup('Do work:');
  command('demo', 'watch a whole task, offline unless an endpoint is set', addOutputFlags).action(
    lazy(async () => (await import('./commands/demo.js')).demo),
  );
  command(
    'run <goal>',
    'start a task and work on it until it ends; - reads the goal from standard input',
    addTaskFlags,
    addFileFlag,
    addWorkerFlags,
    addOutputFlags,
  ).action(lazy(async () => (await import('./commands/run.js')).run));
  command(
    'chat [id]',
    'hold a conversation, or take one up by any of its tasks',
    addTaskFlags,
    addFileFlag,
    addWorkerFlags,
  )
    .option('--continue', 'take up the last conversation in this folder')
    .action(lazy(async () => (await import('./commands/chat.js')).chat));
  command(
    'start <goal>',
    'start a task on the shared queue, and return',
    addTaskFlags,
    addFileFlag,
    refuseWorkerFlags,
    addJsonFlag,
  )
    .option(...QUEUE)
    .action(lazy(async () => (await import('./commands/start.js')).start));
  command('worker', 'work on the shared queue until stopped', addWorkerFlags)
    .option(...QUEUE)
    .action(lazy(async () => (await import('./commands/worker.js')).worker));
  command('serve', 'a worker with the HTTP API and the approval console', addWorkerFlags)
    .option('--host <host>', 'the address to listen on; any but loopback needs TASK_AGENT_TOKEN (default: 127.0.0.1)')
    .option('--port <port>', '0 takes any free one (default: 7280)', toNumber)
    .option('--no-worker', 'leave the work to other workers')
    .option(...QUEUE)
    .action(lazy(async () => (await import('./commands/serve.js')).serve));
  command(
    'resume <id>',
    'lift a pause, or continue a task that was interrupted or failed',
    addLimitFlags,
    addWorkerFlags,
    addOutputFlags,
  )
    .option(...BY)
    .action(lazy(async () => (await import('./commands/resume.js')).resume));
  const schedule = plain('schedule', 'start tasks on the shared queue at set times');
  const scheduleCommand = (
    name: keyof typeof import('./commands/schedule.js'),
    args: string,
    description: string,
    add: (command: Command) => Command = (same) => same,
  ): Command =>
    addTrustFlag(
      addConfigFlag(
        addJsonFlag(add(schedule.command(`${name} ${args}`.trim()).description(description))).optionsGroup('Options:'),
      ),
    ).action(lazy(async () => (await import('./commands/schedule.js'))[name]));
  scheduleCommand('add', '<goal>', "add a schedule; --id names it, and starts its tasks' ids", (add) =>
    refuseWorkerFlags(addTaskFlags(add)),
  )
    .requiredOption('--cron <expression>', 'when, such as "0 9 * * MON-FRI"')
    .option('--timezone <zone>', 'such as Europe/Oslo (default: UTC)')
    .option('--overlap <skip|buffer|allow>', 'when the last task has not ended (default: skip)')
    .option(...QUEUE);
  scheduleCommand('list', '', 'list schedules').option(...TENANT);
  scheduleCommand('remove', '<id>', 'remove a schedule; its tasks stay');

  program.commandsGroup('Read:');
  command('list', 'list tasks, newest first', addJsonFlag)
    .addOption(new Option('--status <status>', 'only those with this status').choices(TASK_STATUSES))
    .option('--inbox', 'only those that wait for a person')
    .option('--subtasks', 'sub-tasks too')
    .option('--search <words>', 'only those with all of these words in their id, name, goal or metadata')
    .option(...TENANT)
    .option('--queue <name>', 'only those of this queue')
    .option('--limit <n>', 'at most this many (default: 100)', toNumber)
    .option('--after <cursor>', 'the next page')
    .action(lazy(async () => (await import('./commands/list.js')).list));
  command('status <id>', 'show a task', addJsonFlag)
    .option('--subtasks', 'list all of its sub-tasks, and nothing else')
    .option('--run <run>', 'an earlier branch, as history names it')
    .action(lazy(async () => (await import('./commands/status.js')).status));
  command('events <id>', "print a task's ledger", addJsonFlag)
    .option('--follow', 'wait for new events until the task ends')
    .option('--after <seq>', "start after this event's seq or cursor")
    .option('--run <run>', 'an earlier branch, as history names it')
    .action(lazy(async () => (await import('./commands/events.js')).events));
  command('diff <id>', 'print what a task has changed in its workspace, as a patch', addJsonFlag)
    .option('--step <n>', 'only what this step changed', toNumber)
    .action(lazy(async () => (await import('./commands/files.js')).diff));
  command(
    'batch <id> [batch]',
    "list the calls of a task's batch: the one that waits, or else the last",
    addJsonFlag,
  ).action(lazy(async () => (await import('./commands/batch.js')).batch));
  command('artifact <id>', "print or save one of a task's files or large texts", addJsonFlag)
    .option('--out <path>', 'save it as this file')
    .option('--force', 'with --out: replace a file that is there')
    .action(lazy(async () => (await import('./commands/artifact.js')).artifact));

  program.commandsGroup('Decide and steer:');
  const signal = (usage: string, description: string, name: keyof typeof import('./commands/signals.js')): Command =>
    command(usage, description, addJsonFlag)
      .option(...BY)
      .action(lazy(async () => (await import('./commands/signals.js'))[name]));
  const REQUEST = ['--request <id>', 'which request; needed only when several are open'] as const;
  signal('approve <id>', 'approve an open request', 'approve')
    .option(...REQUEST)
    .option('--except <numbers>', 'of a batch: the calls to leave out, such as 3,17,20-25', repeated)
    .option('--again <numbers>', 'of a batch: the calls to make though they may have been made before', repeated)
    .option('--always', 'also allow this tool for the rest of the task')
    .option('--always-this', 'also allow this very command, or this path, for the rest of the task');
  signal('edit <id>', 'change a step or a call, and approve it', 'edit')
    .option(...REQUEST)
    .option('--action <text>', "the step's new action")
    .option('--args <json>', "the call's new arguments, whole");
  signal('skip <id>', 'decline an open request', 'skip')
    .option(...REQUEST)
    .option('--reason <text>', 'why; the model is told');
  signal('answer <id> <text>', 'answer an open question', 'answer').option(...REQUEST);
  signal('settle <id>', 'say whether a call of unknown outcome took effect', 'settle')
    .option('--made', 'it did')
    .option('--not-made', 'it did not')
    .option('--call <name>', 'which call, as status names it; needed only when there are several')
    .option('--note <text>', 'what you found; the model is told');
  signal('revoke <id> [allowed]', 'take back an "always allow": of one tool or command, or else all', 'revoke');
  signal('steer <id> <text>', 'add to the goal', 'steer');
  addFileFlag(
    signal(
      'reply <id> <text>',
      'answer the open question, steer the running task, or follow up the ended one',
      'reply',
    ),
  ).option('--id <id>', "the message's own id; sent again, it counts once");
  signal('send <id> <name> [json]', 'send an outside event, for wait_for_event', 'send').option(
    '--id <id>',
    "the event's own id; sent again, it counts once",
  );
  signal('pause <id>', 'stop before the next call', 'pause');
  command('cancel <id>', 'end a task, delivering what it found', addJsonFlag).action(
    lazy(async () => (await import('./commands/signals.js')).cancel),
  );

  program.commandsGroup('Go back:');
  command('history <id>', 'list the steps to go back to, and earlier branches', addJsonFlag).action(
    lazy(async () => (await import('./commands/history.js')).history),
  );
  const goBack = (name: 'rewind' | 'fork', description: string): Command =>
    command(`${name} <id>`, description, addLimitFlags, addWorkerFlags, addOutputFlags)
      .requiredOption('--to <step>', 'go back to just before this step ran', toNumber)
      .option('--action <text>', "replace the step's action")
      .option('--steer <text>', 'add guidance')
      .option('--afresh', 'drop the action and guidance that an earlier rewind gave at that step')
      .option(...BY)
      .action(lazy(async () => (await import('./commands/go-back.js'))[name]));
  const FORCE = [
    '--force',
    'restore files though somebody else has changed them, or is changing the workspace',
  ] as const;
  goBack('rewind', 'take a task back to a step, and go on from there')
    .option('--restore-files', "put the workspace's files back too")
    .option('--no-restore-files', 'leave them, without being asked')
    .option(...FORCE);
  goBack('fork', 'start a new task from the state before a step').option('--id <id>', "the new task's id");
  command('undo <id>', "put the workspace's files back as they were before a task", addJsonFlag)
    .option(...FORCE)
    .option('--redo', "take back the last undo, or the last rewind's restore")
    .option(...YES)
    .action(lazy(async () => (await import('./commands/files.js')).undo));
  command(
    'revert <id>',
    "propose the calls that make up for an ended task's, as a batch",
    addWorkerFlags,
    addOutputFlags,
  )
    .option('--id <id>', "the new task's id")
    .action(lazy(async () => (await import('./commands/revert.js')).revert));

  program.commandsGroup('Upkeep:');
  command('delete [id]', "delete an ended task, or all of a tenant's, for good", addJsonFlag)
    .option('--tenant <key>', 'with no id: its tasks, schedules, memories and business keys')
    .option(...YES)
    .action(lazy(async () => (await import('./commands/delete.js')).remove));
  command('prune', 'delete the tasks that ended long ago, for good', addJsonFlag)
    .requiredOption('--older-than <duration>', 'such as 90d')
    .option(...TENANT)
    .option(...YES)
    .action(lazy(async () => (await import('./commands/delete.js')).prune));
  command('replay <id|file>', "replay a history against today's code, with no model call", addJsonFlag).action(
    lazy(async () => (await import('./commands/replay.js')).replay),
  );
  command('eval [suite]', 'measure the agent on a suite of tasks, in both modes', addWorkerFlags, addJsonFlag)
    .option('--rounds <n>', 'how often to run each task (default: 1)', toNumber)
    .option('--concurrency <n>', 'tasks at once (default: 4)', toNumber)
    .option('--judge', "add the model's scores for attainment, completeness and hallucination")
    .option('--out <file>', 'save every trial as JSON')
    .action(lazy(async () => (await import('./commands/eval.js')).evaluate));
  const memory = plain('memory', 'long-term memory');
  const memoryCommand = (
    name: keyof typeof import('./commands/memory.js'),
    args: string,
    description: string,
  ): Command =>
    addConfigFlag(
      addJsonFlag(memory.command(`${name} ${args}`.trim()).description(description)).optionsGroup('Options:'),
    )
      .option('--memory-scope <key>', 'the scope (default: none)')
      .option('--tenant <key>', "whose memory (default: nobody's)")
      .action(lazy(async () => (await import('./commands/memory.js'))[name]));
  memoryCommand('list', '', 'list memories, newest first').option(
    '--limit <n>',
    'at most this many (default: 100)',
    toNumber,
  );
  memoryCommand('search', '<text>', 'find memories, best first').option(
    '--limit <n>',
    'at most this many (default: 5)',
    toNumber,
  );
  memoryCommand('add', '<text>', 'store a memory');
  memoryCommand('forget', '<id>', 'remove a memory');
  const server = plain('server', 'the embedded Temporal server');
  for (const [verb, description] of [
    ['start', 'start it'],
    ['status', 'say whether it runs'],
    ['stop', 'stop it; tasks are kept'],
  ] as const) {
    addJsonFlag(server.command(verb).description(description)).action(
      lazy(async () => (await import('./commands/server.js')).server(verb)),
    );
  }
  return program;
}

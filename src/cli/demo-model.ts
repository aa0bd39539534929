import type { Model, ModelRequest } from '../model/model.js';
import { type ScriptedReply, scriptedModel } from '../model/scripted.js';

const STEPS: string[] = [
  'Run the project and find out why it does not start',
  'Correct the fault, and run the project again',
];

function call(name: string, args: object): ScriptedReply {
  return { toolCalls: [{ name, arguments: args }] };
}

/** The calls are fixed, but what the step reports comes from their real results. */
function execute({ task, messages }: ModelRequest): ScriptedReply {
  const results = messages.flatMap(({ role, content }) => (role === 'tool' ? [content] : []));
  const run = call('run_command', { command: 'npm start --silent' });
  if (task.step?.id === 1) {
    const next = [call('list_dir', { path: '.' }), run, call('read_file', { path: 'src/config.js' })][results.length];
    const missing = /ENOENT.*open '(.*)'/.exec(results.join('\n'))?.[1];
    return (
      next ??
      (missing
        ? `src/config.js reads ${missing}, but the file is named settings.json.`
        : 'FAILED: it did not fail as the script expects.')
    );
  }
  const edit = call('edit_file', { path: 'src/config.js', old_text: "'config.json'", new_text: "'settings.json'" });
  const greeting = /Exit code 0\.\n(.*)/.exec(results[1] ?? '')?.[1];
  return (
    [edit, run][results.length] ??
    (greeting ? `It now reads settings.json, and starts: "${greeting}".` : 'FAILED: it still does not start.')
  );
}

/** Plays the model's part in the offline demo. It knows `examples/fix-startup` and nothing else. */
export function demoModel(): Model {
  return scriptedModel({
    plan: ({ task }) => ({ steps: STEPS.slice(task.stepCount).map((action) => ({ action })) }),
    execute,
    check: ({ task }) =>
      task.stepCount < 2
        ? { done: false, missing: 'The fault is found, but not corrected.' }
        : { done: true, needsChange: true, evidence: [2] },
    verify: { retry: false },
    final: ({ task }) => `[scripted model] ${task.findings.join(' ')}`,
  });
}

import type { Model, ModelRequest } from '../model/model.js';
import { type ScriptedReply, scriptedModel } from '../model/scripted.js';
import type { PlannedStep } from '../task/state.js';

const STEPS: PlannedStep[] = [
  { action: 'Run the project and find out why it does not start', then: 'continue' },
  { action: 'Correct the fault, and run the project again', then: 'answer' },
];

const RUN = { name: 'run_command', arguments: { command: 'npm start --silent' } } as const;
const READ = { name: 'read_file', arguments: { path: 'src/config.js' } } as const;
const EDIT = {
  name: 'edit_file',
  arguments: { path: 'src/config.js', old_text: "'config.json'", new_text: "'settings.json'" },
} as const;

/** The calls are fixed, but what a step reports comes from their real results. The second step still sees the first one's. */
function execute({ task, messages }: ModelRequest): ScriptedReply {
  const results = messages.flatMap(({ role, content }) => (role === 'tool' ? [content] : [])).join('\n');
  const hasCalled = messages.at(-1)?.role === 'tool';
  const missing = /ENOENT.*open '(.*)'/.exec(results)?.[1];
  const cause = `src/config.js read ${missing}, but the file is named settings.json.`;
  if (task.step?.id === 1) {
    if (!hasCalled) return { toolCalls: [RUN, READ] };
    return missing ? cause : 'FAILED: it did not fail as the script expects.';
  }
  if (!hasCalled) return { toolCalls: [EDIT, RUN] };
  const greeting = /Exit code 0\.\n(.*)/.exec(results)?.[1];
  if (!greeting) return 'FAILED: it still does not start.';
  return `[scripted model] ${missing ? `${cause} ` : ''}It now reads settings.json, and starts: "${greeting}".`;
}

/** Plays the model's part in the offline demo. It knows `examples/fix-startup` and nothing else. */
export function demoModel(): Model {
  return scriptedModel({
    plan: ({ task }) => ({ steps: STEPS.slice(task.stepCount) }),
    execute,
    check: ({ task }) =>
      task.stepCount < 2
        ? { done: false, missing: 'The fault is found, but not corrected.' }
        : { done: true, needsChange: true, evidence: [2] },
    verify: { retry: false },
    final: ({ task }) => `[scripted model] ${task.findings.join(' ')}`,
  });
}

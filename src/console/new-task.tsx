import type { VNode } from 'preact';
import type { Task } from '../task/view.js';
import { post } from './api.js';
import { useAction } from './hooks.js';
import { taskLink } from './lists.js';
import { Form, Said } from './parts.js';

export function NewTask(): VNode {
  const action = useAction();
  const start = (field: (name: string) => string): Promise<boolean> =>
    action.run(async () => {
      const { id } = await post<Task>('/run', {
        goal: field('goal'),
        hitl: field('hitl') !== '',
        memory: field('memory') !== '',
        mode: field('mode'),
        maxSteps: Number(field('maxSteps')) || undefined,
        maxCost: Number(field('maxCost')) || undefined,
        session: field('session') || undefined,
      });
      location.hash = taskLink(id);
      return undefined;
    });
  return (
    <>
      <h1>New task</h1>
      <Form class="card" onSubmit={start}>
        <label>
          Goal
          <textarea name="goal" rows={5} required />
        </label>
        <label class="check">
          <input type="checkbox" name="hitl" /> Ask before every step
        </label>
        <details>
          <summary>More settings</summary>
          <label>
            Planning
            <select name="mode">
              <option value="replan">Revise the plan after each round</option>
              <option value="direct">Start at once; plan only if that fails</option>
              <option value="fixed">Follow one fixed plan</option>
            </select>
          </label>
          <label>
            Step limit
            <input name="maxSteps" type="number" min={1} placeholder="25" />
          </label>
          <label>
            Budget, in US dollars
            <input name="maxCost" type="number" min={0.0001} step="any" placeholder="none" />
          </label>
          <label>
            Session
            <input name="session" />
          </label>
          <label class="check">
            <input type="checkbox" name="memory" /> Use long-term memory
          </label>
        </details>
        <div class="buttons">
          <button type="submit" class="primary" disabled={action.busy}>
            Start
          </button>
        </div>
        <Said action={action} />
      </Form>
    </>
  );
}

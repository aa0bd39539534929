import * as z from 'zod';
import { duration } from '../task/config.js';
import { BAD_EVENT_NAME, EVENT_NAME } from '../task/waits.js';
import { type AnyTool, defineTool } from './tool.js';

export function onlyInATask(): never {
  throw new Error('A wait is kept by the workflow of a task, so it cannot be run by itself.');
}

/** `sleep` and `wait_for_event`. While one lasts, the task needs no worker, and survives any restart. */
export function waitTools(): AnyTool[] {
  return [
    defineTool({
      name: 'sleep',
      description:
        'Waits for a time, from a second to months, at no cost. To poll, call it and then the tool that looks, in one turn. Calls after it in a turn run when it is over. Its result gives the time of day, so to wait for a certain hour, first sleep 1s.',
      schema: z.object({ duration: duration.describe('Such as 90s, 5m, 2h or 3d') }),
      effect: 'read',
      isBuiltIn: true,
      wait: ({ duration: seconds }) => ({ kind: 'sleep', seconds }),
      run: onlyInATask,
      subject: () => '',
    }),
    defineTool({
      name: 'wait_for_event',
      description:
        "Waits, at no cost, until an outside system sends this task the event of this name, and gives its data. One that came earlier is given at once. Use exactly the name that the goal or a tool's result gives.",
      schema: z.object({
        name: z.string().refine((name) => EVENT_NAME.test(name), BAD_EVENT_NAME),
        timeout: duration
          .nullish()
          .describe(
            'When to give up, such as 30m or 3d. Default: no limit but the deadline of the task, if it has one',
          ),
      }),
      effect: 'read',
      isBuiltIn: true,
      wait: ({ name, timeout }) => ({ kind: 'event', name, seconds: timeout ?? undefined }),
      run: onlyInATask,
      subject: ({ name }) => name,
    }),
  ];
}

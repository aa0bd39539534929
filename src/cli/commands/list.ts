import { z } from 'zod';
import { count, parse } from '../../task/config.js';
import type { TaskStatus } from '../../task/state.js';
import { line } from '../../task/text.js';
import { withClient } from '../connect.js';
import { flagName, type OutputFlags } from '../flags.js';
import { localTime, note, print, printJson, table } from '../render/terminal.js';

export async function list(flags: OutputFlags & { status?: TaskStatus; limit?: number }): Promise<void> {
  const { limit } = parse(z.object({ limit: count(1).default(100) }), flags, flagName);
  const tasks = await withClient(flags, (client) => client.list({ status: flags.status, limit }));
  const rows = tasks.map(({ id, status, reason, stepCount, createdAt, name }) => {
    const state = status === 'failed' ? `${status} (${reason})` : status;
    return [id, state, String(stepCount), localTime(createdAt), line(name, 60)];
  });
  if (flags.json) printJson(tasks);
  else if (rows.length > 0) print(table([['ID', 'STATUS', 'STEPS', 'STARTED', 'NAME'], ...rows]));
  else note(flags.status ? `No task is ${flags.status}.` : 'There are no tasks yet. Try: task-agent demo');
  if (tasks.length === limit) note(`These are the first ${limit}; --limit shows more.`, 'dim');
}

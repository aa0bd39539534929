import envPaths, { type Paths } from 'env-paths';

/** Where this system keeps the user's data and cache for task-agent. */
export function userFolders(): Paths {
  return envPaths('task-agent', { suffix: '' });
}

import type { TaskFile } from '../task/files.js';
import { plural, someOf } from '../util/text.js';

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return plural(bytes, 'byte');
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} KB` : `${Number((bytes / 1e6).toFixed(1))} MB`;
}

export function nameFiles(files: { name: string }[]): string {
  return someOf(
    files.map(({ name }) => name),
    10,
  );
}

/** A line each, as a model is told of them. */
export function describeFiles(files: TaskFile[]): string[] {
  return files.map(
    ({ name, bytes, artifact }) => `- File ${JSON.stringify(name)} (${formatBytes(bytes)}), artifact ${artifact}`,
  );
}

/** A call's result, and below it the files that came with it. */
export function withFileLines(result: string, files: TaskFile[] = []): string {
  return [result, ...describeFiles(files)].join('\n');
}

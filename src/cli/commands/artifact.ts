import { loadEnv } from '../../settings/env.js';
import { unstow } from '../../store/artifacts.js';
import { storeOf } from '../../store/store.js';
import type { OutputFlags } from '../flags.js';
import { print, printJson } from '../render/terminal.js';

export async function artifact(id: string, { json }: OutputFlags): Promise<void> {
  const store = storeOf(loadEnv());
  const text = await unstow(store.artifacts, { text: '', artifact: id }).finally(() => store.close());
  if (json) printJson({ id, text });
  // A pipe or a file gets the exact text; only a terminal needs protecting.
  else if (process.stdout.isTTY) print(text);
  else process.stdout.write(text);
}

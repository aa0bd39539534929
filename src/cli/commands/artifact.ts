import { resolveText } from '../../store/artifacts.js';
import { withStore } from '../config-file.js';
import type { OutputFlags } from '../flags.js';
import { print, printJson } from '../render/terminal.js';

export async function artifact(id: string, flags: OutputFlags): Promise<void> {
  const text = await withStore(flags, ({ artifacts }) => resolveText(artifacts, { text: '', artifact: id }));
  if (flags.json) printJson({ id, text });
  // A pipe or a file gets the exact text; only a terminal needs protecting.
  else if (process.stdout.isTTY) print(text);
  else process.stdout.write(text);
}

import { EXIT } from './render/terminal.js';

/** Aborts on the first Ctrl-C or SIGTERM, with the signal's name as its reason. A second one ends the process at once. */
export function onInterrupt(): AbortController {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) {
    let first = 0;
    process.on(name, () => {
      // npm and the terminal both pass on one Ctrl-C, so two at the same moment count as one.
      if (first && Date.now() - first > 300) process.exit(EXIT.interrupted);
      first ||= Date.now();
      controller.abort(name);
    });
  }
  return controller;
}

export function whenAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) =>
    signal.aborted ? resolve() : signal.addEventListener('abort', () => resolve(), { once: true }),
  );
}

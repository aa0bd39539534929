const TOKEN: string = 'task-agent token';
const NAME: string = 'task-agent name';
const KEPT: string = 'task-agent kept ';

/** Dispatched on the window when the console needs a token. */
export const LOCKED: string = 'task-agent:locked';

export const session = {
  token: (): string | null => sessionStorage.getItem(TOKEN),
  setToken: (token: string): void => sessionStorage.setItem(TOKEN, token),
  name: (): string => localStorage.getItem(NAME) ?? '',
  setName: (name: string): void => localStorage.setItem(NAME, name),
  /** Leaves nothing for the next person at this browser. */
  forget(): void {
    for (const key of Object.keys(sessionStorage))
      if (key === TOKEN || key.startsWith(KEPT)) sessionStorage.removeItem(key);
    localStorage.removeItem(NAME);
  },
};

/** What this tab kept under a key. It survives Back and a reload. */
export function recall<T>(key: string): T | undefined {
  return JSON.parse(sessionStorage.getItem(KEPT + key) ?? 'null') ?? undefined;
}

export function keep(key: string, value: unknown): void {
  try {
    if (value === undefined) sessionStorage.removeItem(KEPT + key);
    else sessionStorage.setItem(KEPT + key, JSON.stringify(value));
  } catch {
    // The storage is full. The page itself still has the value.
  }
}

import type { Env } from './env.js';

const SECRET: RegExp =
  /^(TASK_AGENT_(OPENAI_(API_KEY|HEADERS)|DATABASE_URL|TOKEN)|OPENAI_API_KEY|TEMPORAL_(API_KEY|TLS_CLIENT_KEY_DATA|GRPC_META_AUTHORIZATION)|LANGFUSE_SECRET_KEY|OTEL_EXPORTER_OTLP_\w*HEADERS)$/;

/** Keys that the host handed to a model in code. Like the environment, they belong to the whole process, with every copy of this package in it. */
const DECLARED: symbol = Symbol.for('task-agent secrets');
const declared: Set<string> = Reflect.get(globalThis, DECLARED) ?? new Set();
Reflect.set(globalThis, DECLARED, declared);

export function declareSecrets(values: string[]): void {
  for (const value of values) declared.add(value);
}

/** Headers that only say who is calling, or which version of an API is meant. */
const PUBLIC_HEADER: RegExp = /^(accept|content-type|user-agent|(http-)?referer|.*-(title|version|beta))$/i;

/** The values of a request's headers, but for those that are known to be no secret, and for plain words. */
export function secretsInHeaders(headers: Record<string, unknown>): string[] {
  return Object.entries(headers).flatMap(([name, value]) => {
    if (typeof value !== 'string' || PUBLIC_HEADER.test(name) || /^[a-z]{1,12}$/.test(value)) return [];
    return [value, value.replace(/^(Bearer|Basic)\s+/i, '')];
  });
}

/** The agent's own keys, in every form in which they might turn up. */
export function secretsOf(env: Env): string[] {
  const values = [env, process.env].flatMap((source) =>
    Object.entries(source).flatMap(([name, value]) => (value && SECRET.test(name) ? [value.trim()] : [])),
  );
  return [...[...values, ...declared].filter((value) => !PLACEHOLDER.test(value)), ...values.flatMap(passwordsIn)];
}

/** The passwords of the URLs in a text, but for plain words such as "postgres", which would be blanked everywhere. */
export function passwordsIn(text: string): string[] {
  return [...text.matchAll(/:\/\/[^\s:/@]*:([^\s/]+)@/g)].flatMap(([, password = '']) =>
    /^[a-z]*$/.test(password) ? [] : [password],
  );
}

/** What local servers' guides say to use for a key. Blanking these, or anything shorter, would mangle ordinary text. */
const PLACEHOLDER: RegExp =
  /^(sk-)?(lm-?studio|not-needed|no-key(-required)?|placeholder|anything|whatever|localhost)$/i;
const MIN_SECRET_LENGTH: number = 8;
export const REDACTED: string = '[redacted]';

export interface Redactor {
  (text: string): string;
  /** For a text that is still growing: it also holds back an end that may be the start of a secret. */
  soFar(text: string): string;
}

export function redactor(secrets: string[]): Redactor {
  const forms = secrets.flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  const known = [...new Set(forms)]
    .filter((form) => form.length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length);
  const redact = (text: string): string => known.reduce((clean, secret) => clean.replaceAll(secret, REDACTED), text);
  const soFar = (text: string): string => {
    const clean = redact(text);
    for (let start = Math.max(0, clean.length - (known[0]?.length ?? 0)); start < clean.length; start++) {
      if (known.some((secret) => secret.startsWith(clean.slice(start)))) return clean.slice(0, start);
    }
    return clean;
  };
  return Object.assign(redact, { soFar });
}

/** The environment for a child process: this one's, without the agent's keys under any name. */
export function childEnv(env: Env): Env {
  const redact = redactor(secretsOf(env));
  const clean = ([name, value = '']: [string, string | undefined]): boolean =>
    !SECRET.test(name) && (/^(PATH|HOME)$/i.test(name) || redact(value) === value);
  return Object.fromEntries(Object.entries(process.env).filter(clean));
}

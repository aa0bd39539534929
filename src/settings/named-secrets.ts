import { passwordsIn } from './secrets.js';

/** Words that make a value secret, and two that do so only when the value looks like a key: `SORT_KEY=name` is no secret. */
const SECRET_NAME: RegExp =
  /\b((api|access|private|secret|license|master) ?key|token|secret|pass(w\w*|phrase)|pwd|pat|authorization|credentials?|cookie)\b/;
const MAYBE_SECRET_NAME: RegExp = /\b(key|auth)\b/;
/** A name that ends so is about a secret, as `AUTH_MODE` and `TOKEN_URL` are. */
const ABOUT_A_SECRET: RegExp =
  /\b(mode|type|kind|method|scheme|strategy|provider|url|uri|endpoint|host|domain|file|path|dir|name|user|username|header|prefix|scopes?|ttl|timeout|expiry|limit|length|enabled|disabled|required|store|storage)$/;
/** A switch, a placeholder or a path, whatever its name says. */
const NO_SECRET: RegExp =
  /^((en|dis)abled|required|optional|anonymous|external|internal|keychain|password|postgres|undefined|(~|\.{0,2})\/[\w./-]*\.\w{2,5})$/i;

function looksLikeOne(value: string): boolean {
  const isRandom = (text: string): boolean => /\d.*[a-z]|[a-z].*\d/i.test(text) || /[a-z][A-Z].*[a-z][A-Z]/.test(text);
  // A URL or a path is one only if it holds one.
  if (/^(\w+:\/\/|[~.]*\/)/.test(value)) return (value.match(/[\w+-]{20,}/g) ?? []).some(isRandom);
  return /^(Bearer|Basic|Token) |^[^\s:]+:\S|^\S{24}/i.test(value) || isRandom(value.slice(0, 200));
}

/** A value whose name says that it is secret, and the password of any URL in it. */
export function secretsIn(name: string, value: string): string[] {
  const words = name
    .split(/[^A-Za-z]+|(?<=[a-z])(?=[A-Z])/)
    .join(' ')
    .trim()
    .toLowerCase();
  const isSurelyNamed = SECRET_NAME.test(words) && !ABOUT_A_SECRET.test(words);
  const mayBeNamed = SECRET_NAME.test(words) || MAYBE_SECRET_NAME.test(words);
  const isSecret = (isSurelyNamed || (mayBeNamed && looksLikeOne(value))) && !NO_SECRET.test(value);
  return [...(isSecret ? [value, value.replace(/^(Bearer|Basic|Token)\s+/i, '')] : []), ...passwordsIn(value)];
}

/** The secrets of a command line: `--token VALUE`, `--token=VALUE`, `TOKEN=VALUE` and `Authorization: VALUE`. */
export function secretsInArguments(args: string[]): string[] {
  return args.flatMap((argument, index) => {
    const [, name, value = ''] = /^([\w-]+)(?:=|: ?(?!\/\/))(.*)$/s.exec(argument) ?? [];
    if (name) return secretsIn(name, value);
    const flag = args[index - 1] ?? '';
    return secretsIn(/^--?[\w-]+$/.test(flag) && !argument.startsWith('-') ? flag : '', argument);
  });
}

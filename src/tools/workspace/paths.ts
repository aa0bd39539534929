import { readlink, realpath } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { isInside } from '../../settings/inside.js';
import { codeOf } from '../../task/errors.js';

const MAX_LINKS: number = 40;

/** A place inside the workspace. */
export interface Place {
  /** Absolute, with every link followed. */
  real: string;
  /** From the workspace's root, with forward slashes. */
  name: string;
}

/** Where a path really leads, also when its end does not exist yet or is a link to nothing. */
async function follow(path: string, links: number = 0): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || links > MAX_LINKS) throw error;
  }
  const here = join(await follow(dirname(path), links), basename(path));
  const target = await readlink(here).catch(() => undefined);
  return target === undefined ? here : follow(resolve(dirname(here), target), links + 1);
}

/** Throws unless the path, with its `..` and its links followed, is inside the root. `root` is a real path. */
export async function locate(root: string, path: string): Promise<Place> {
  const real = await follow(resolve(root, path));
  if (!isInside(real, root)) {
    throw new Error(`${path} is outside the workspace. Use a path inside it, such as src/index.js.`);
  }
  return { real, name: relative(root, real).split(sep).join('/') || '.' };
}

const SECRET_NAME: RegExp =
  /^(\.env([._~-].*)?|.+\.env|\.envrc|\.dev\.vars|\.pypirc|credentials(\.json)?|\.npmrc|\.netrc|\.pgpass|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(pem|key|p8|p12|pfx|ppk|jks|keystore))$/i;
const TEMPLATE_NAME: RegExp = /[._-](example|sample|template)$/i;

export function hasSecretName(path: string): boolean {
  return SECRET_NAME.test(basename(path)) && !TEMPLATE_NAME.test(path);
}

/** The header followed by key material, so that code which merely mentions the header does not count. */
export function holdsPrivateKey(text: string): boolean {
  return /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n)+[\w+/-]{4}/.test(text);
}

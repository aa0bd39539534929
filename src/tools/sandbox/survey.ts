import { type Dirent, statSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { hasSecretName, holdsPrivateKey } from '../../settings/secret-files.js';

/** Other people's code, in which a `.pem` or an `.env` is no secret of the user's. */
const PACKAGES: Set<string> = new Set(['node_modules', 'site-packages']);

/** Files that are as often public, and that a build needs. Their content decides. */
const MAY_BE_SECRET: RegExp =
  /\.(pem|npmrc)$|^(id_[^.]*|[^.]*(key|secret|credential|service.?account|adminsdk)[^.]*(\.(json|txt|asc))?)$/i;
const MAX_KEY_BYTES: number = 1_000_000;

async function isSecret(path: string, entry: Dirent): Promise<boolean> {
  if (entry.isSocket()) return true;
  const info =
    hasSecretName(path) || MAY_BE_SECRET.test(entry.name) ? statSync(path, { throwIfNoEntry: false }) : undefined;
  if (!info?.isFile()) return false;
  if (hasSecretName(path) && !/\.(pem|npmrc)$/i.test(path)) return true;
  const text = info.size > MAX_KEY_BYTES ? '' : await readFile(path, 'latin1').catch(() => undefined);
  return text === undefined || holdsPrivateKey(text) || /_(auth\w*|password)\s*=\s*(?!"?\$\{)\S/i.test(text);
}

/** The secret files in a folder, and its repositories. */
export async function survey(folder: string, depth: number): Promise<{ secrets: string[]; repositories: string[] }> {
  const found: { secrets: string[]; repositories: string[] } = { secrets: [], repositories: [] };
  const visit = async (at: string, left: number): Promise<void> => {
    const entries = await readdir(at, { withFileTypes: true }).catch(() => undefined);
    // A command could open a closed folder, and then read what nobody has looked at.
    if (!entries && statSync(at, { throwIfNoEntry: false })?.isDirectory()) found.secrets.push(at);
    const inside: string[] = [];
    for (const entry of entries ?? []) {
      const path = `${at}/${entry.name}`;
      if (entry.name === '.git') found.repositories.push(path);
      else if (entry.isDirectory()) inside.push(...(left > 1 && !PACKAGES.has(entry.name) ? [path] : []));
      else if (await isSecret(path, entry).catch(() => false)) found.secrets.push(path);
    }
    await Promise.all(inside.map((path) => visit(path, left - 1)));
  };
  await visit(folder, depth);
  return found;
}

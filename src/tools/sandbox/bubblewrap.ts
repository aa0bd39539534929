import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { quoted } from '../shell-words.js';

/* What the sandbox library does not ask of bubblewrap. It is held at 0.0.78, since later versions, which ask for some of it, need Node 22. */

/** Before 0.12.0, a link that one command leaves in the workspace can make the next one's start create files outside it. */
const LINK_ESCAPE: RegExp = /CVE-2026-87766|GHSA-pxhw-h44j-8pfx/;
const DEBIAN_CHANGELOG: string = '/usr/share/doc/bubblewrap/changelog.Debian.gz';

/** What is put over the library's own mounts. */
export interface Mount {
  from: string;
  to: string;
  isWritable?: boolean;
}

/** Distributions mend a fault and keep the version. */
function isPatched(program: string): boolean {
  const isPackaged = /^(\/usr)?\/bin\//.test(program) && existsSync(DEBIAN_CHANGELOG);
  return isPackaged && LINK_ESCAPE.test(gunzipSync(readFileSync(DEBIAN_CHANGELOG)).toString());
}

export function whyUnsafe(program: string): string | undefined {
  const remedy = 'Install bubblewrap 0.12.0 or later, from your distribution or from conda-forge.';
  if (statSync(program).mode & 0o4000)
    return `${program} is setuid, so it cannot keep a command from making a user namespace. ${remedy}`;
  const [version = 'of an unknown version', major, minor] =
    /(\d+)\.(\d+)\S*/.exec(spawnSync(program, ['--version'], { encoding: 'utf8', env: {} }).stdout ?? '') ?? [];
  if (Number(major) > 0 || Number(minor) >= 12 || isPatched(program)) return undefined;
  return `bubblewrap ${version} lets a command write outside the sandbox (CVE-2026-87766). ${remedy}`;
}

/**
 * Adds to the library's command line, after its mounts. In a user namespace of its own, a command could take the
 * read-only mounts away, so it may make none.
 */
export function hardened(commandLine: string, mounts: Mount[]): string {
  const [before, after, ...more] = commandLine.split(' --unshare-pid --unshare-user ');
  if (after === undefined || more.length > 0) throw new Error("The sandbox library's command line is not as expected.");
  const binds = mounts.map(
    ({ from, to, isWritable }) => `--${isWritable ? '' : 'ro-'}bind ${quoted(from)} ${quoted(to)}`,
  );
  return [before, ...binds, '--unshare-pid --unshare-user --disable-userns', after].join(' ');
}

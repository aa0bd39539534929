import { execFileSync } from 'node:child_process';

/** Installs a package from conda-forge into a folder of its own. */
export function fetchFromCondaForge(spec, folder) {
  execFileSync('micromamba', ['create', '-y', '-q', '-p', folder, '--override-channels', '-c', 'conda-forge', spec]);
}

import { unzipSync, zipSync } from 'fflate';

export type Parts = Record<string, Uint8Array>;

/** In the parts whose names match, what is replaced with what. */
export type Rewrite = [names: RegExp, found: RegExp, replacement: string];

/** An Office file, with what its library would drop or refuse put in a form that the library reads. */
export function repack(data: Buffer, rewrites: Rewrite[]): { data: Buffer; parts: Parts } {
  const parts = unzipSync(data);
  for (const [name, bytes] of Object.entries(parts)) {
    const own = rewrites.filter(([names]) => names.test(name));
    if (own.length === 0) continue;
    const xml = Buffer.from(bytes).toString('latin1');
    parts[name] = Buffer.from(
      own.reduce((text, [, found, replacement]) => text.replace(found, replacement), xml),
      'latin1',
    );
  }
  return { data: Buffer.from(zipSync(parts, { level: 0 })), parts };
}

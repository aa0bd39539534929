import { createHash } from 'node:crypto';

export const digest = (value) => createHash('sha1').update(JSON.stringify(value)).digest('hex').slice(0, 20);

/** Every provider wants each call answered at once, and nothing else answered. */
export function pairingFault(messages) {
  let open = [];
  for (const { role, id, calls = [] } of [...messages, { role: 'user' }]) {
    if (role === 'tool' ? !open.includes(id) : open.length > 0)
      return `Tool calls and results do not pair: ${id ?? open}`;
    open = role === 'tool' ? open.filter((other) => other !== id) : calls;
  }
  return undefined;
}

const SIGNATURES = {
  'application/pdf': '%PDF',
  'image/png': 'PNG',
  'image/jpeg': '\xff\xd8\xff',
  'image/webp': 'WEBP',
};

export const fromBase64 = (mediaType, data) => ({ mediaType, data: Buffer.from(data, 'base64') });
export const fromDataUrl = (url) => fromBase64(.../^data:(.*?);base64,(.*)$/s.exec(url).slice(1));

/** A file must be what its type says, and the strictest provider takes a picture of 5 MB as base64. */
export function filesFault(files) {
  for (const { mediaType, data } of files) {
    if (!data.toString('latin1', 0, 12).includes(SIGNATURES[mediaType])) return `The data is not valid ${mediaType}.`;
    if (mediaType !== 'application/pdf' && data.length * (4 / 3) > 5 * 2 ** 20) return 'image exceeds 5 MB maximum';
  }
  return undefined;
}

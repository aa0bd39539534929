import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { Payload, PayloadCodec } from '@temporalio/common';
import proto from '@temporalio/proto';

const ENCODING: string = 'binary/encrypted';
const { Payload: Message } = proto.temporal.api.common.v1;

/** Encrypts payloads with AES-256-GCM. `key` has 32 bytes. */
export function encryptingCodec(key: Buffer): PayloadCodec {
  const encrypt = (payload: Payload): Payload => {
    const nonce = randomBytes(12);
    const cipher = createCipheriv('aes-256-gcm', key, nonce);
    const text = Buffer.concat([cipher.update(Message.encode(payload).finish()), cipher.final()]);
    return { metadata: { encoding: Buffer.from(ENCODING) }, data: Buffer.concat([nonce, cipher.getAuthTag(), text]) };
  };
  const decrypt = (payload: Payload): Payload => {
    if (!payload.data || Buffer.from(payload.metadata?.encoding ?? []).toString() !== ENCODING) return payload;
    const decipher = createDecipheriv('aes-256-gcm', key, payload.data.subarray(0, 12));
    decipher.setAuthTag(payload.data.subarray(12, 28));
    return Message.decode(Buffer.concat([decipher.update(payload.data.subarray(28)), decipher.final()]));
  };
  return { encode: async (payloads) => payloads.map(encrypt), decode: async (payloads) => payloads.map(decrypt) };
}

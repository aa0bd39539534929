import type { Context } from 'hono';
import * as z from 'zod';
import { filesSchema } from '../client/attachments.js';
import { ANY_BYTES, PLAIN_PICTURES, type TaskFile } from '../task/files.js';

/** A browser can run none of these, also as a script or a style sheet of the console's origin. */
const HARMLESS: RegExp =
  /^(application\/(pdf|zip|vnd\.(openxmlformats-officedocument|oasis\.opendocument)\.[\w.]+)|text\/(plain|csv))$/;

/** Node skips what it cannot decode, which would make a damaged file of a mistake. */
function isBase64(text: string): boolean {
  return !/[^\w+/=\r\n-]|=[^=\r\n]/.test(text);
}

export const base64 = z
  .string('must be base64 text')
  .refine(isBase64, 'must be base64, with no "data:" before it')
  .transform((text): Uint8Array => Buffer.from(text, 'base64'));

export const filesField = filesSchema(base64).describe('pictures, documents and other files; "data" is base64');

/** Only plain letters stand in the header as they are. */
function dispositionOf(name: string): string {
  const encoded = encodeURIComponent(name).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
  return `attachment; filename="${name.replace(/[^\w .()-]/g, '_')}"; filename*=UTF-8''${encoded}`;
}

/** An artifact comes from a model, a tool or a user, so a browser must never run it. */
export function sendArtifact(c: Context, { content, file }: { content: string | Buffer; file?: TaskFile }): Response {
  const headers = {
    'Content-Disposition': file ? dispositionOf(file.name) : 'attachment',
    'Content-Security-Policy': "default-src 'none'; sandbox",
    'X-Content-Type-Options': 'nosniff',
  };
  if (typeof content === 'string') return c.text(content, 200, headers);
  const { mediaType = '' } = file ?? {};
  const type = PLAIN_PICTURES.includes(mediaType) || HARMLESS.test(mediaType) ? mediaType : ANY_BYTES;
  return c.body(new Uint8Array(content), 200, { ...headers, 'Content-Type': type });
}

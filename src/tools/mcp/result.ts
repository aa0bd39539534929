import { unescape as unescapeUrl } from 'node:querystring';
import { nameFor } from '../../documents/kinds.js';
import { listOf } from '../../schema/schema-tree.js';
import type { NewFile } from '../../task/files.js';
import { canonicalJson, isObject, type JsonObject, parseJson } from '../../util/json.js';
import { plural } from '../../util/text.js';
import { ToolResult } from '../tool.js';

/** The SDK has parsed the reply, so a whole number this large may have lost its last digits. The model is told so. */
function toJson(value: unknown): string {
  const marked = (_key: string, item: unknown): unknown =>
    Number.isInteger(item) && !Number.isSafeInteger(item)
      ? `about ${Number(item).toPrecision(15)} (rounded; the last digits are unknown)`
      : item;
  return JSON.stringify(value, marked);
}

/** A part's text, or its file. Nothing for a kind of content that this code does not know. */
function readPart(part: unknown, index: number): string | NewFile | undefined {
  const toFile = (name: string, type: unknown, base64: string): NewFile => {
    const mediaType = typeof type === 'string' ? type : undefined;
    return {
      name: /\.\w{1,8}$/.test(name) ? name : nameFor(name, mediaType),
      mediaType,
      data: Buffer.from(base64.replace(/^data:[^,]*,/, ''), 'base64'),
    };
  };
  const { type, text, data, mimeType, name, uri, resource } = isObject(part) ? part : { text: part };
  if (typeof text === 'string') return text;
  if (type === 'resource_link') return `[Resource ${name}: ${uri}]`;
  if (typeof data === 'string') return toFile(`${type}-${index + 1}`, mimeType, data);
  if (!isObject(resource)) return undefined;
  if (typeof resource.text === 'string') return `[Resource ${resource.uri}]\n${resource.text}`;
  const last = unescapeUrl(
    String(resource.uri)
      .replace(/[?#].*/, '')
      .replace(/.*[/:]/, ''),
  );
  return typeof resource.blob === 'string'
    ? toFile(last || `resource-${index + 1}`, resource.mimeType, resource.blob)
    : undefined;
}

/** Servers repeat a file in their structured result, where it would cost a token for every few bytes. */
function withoutBytes(structured: unknown, files: NewFile[]): unknown {
  if (files.length === 0) return structured;
  const names = new Map(files.map(({ name, data }) => [Buffer.from(data).toString('base64'), `(file ${name})`]));
  return JSON.parse(
    JSON.stringify(structured, (_key, item: unknown) => (typeof item === 'string' && item && names.get(item)) || item),
  );
}

function saysTheSame(text: string, structured: unknown): boolean {
  const values = isObject(structured) && Object.keys(structured).length === 1 ? Object.values(structured) : [];
  const parsed = parseJson(text);
  return [structured, ...values].some(
    (value) => value === text || (parsed !== undefined && canonicalJson(parsed) === canonicalJson(value)),
  );
}

/** A server's result as text and files. The call has been made, so a result of an unknown form is passed on as it is. */
export function toResult({
  content,
  structuredContent,
  isError,
  _meta,
  resultType: _,
  ...rest
}: JsonObject): ToolResult {
  const given = typeof content === 'string' ? [content] : listOf(content);
  const all = given.map(readPart);
  const files = all.filter((part) => typeof part === 'object');
  const notes = { ok: isError !== true, ...(files.length > 0 && { files }) };
  if (all.includes(undefined))
    return new ToolResult(
      toJson({ content: given.filter((_, index) => typeof all[index] !== 'object'), structuredContent }),
      notes,
    );
  const parts = all.filter((part) => typeof part === 'string');
  const structured = structuredContent ?? (parts.length === 0 && Object.keys(rest).length > 0 ? rest : undefined);
  const isNews = structured !== undefined && !parts.some((text) => saysTheSame(text, structured));
  const text = [...parts, ...(isNews ? [toJson(withoutBytes(structured, files))] : [])].join('\n');
  return new ToolResult(
    text || (files.length > 0 ? `It returned ${plural(files.length, 'file')}.` : '(no output)'),
    notes,
  );
}

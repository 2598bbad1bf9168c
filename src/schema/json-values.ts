import { randomUUID } from 'node:crypto';
import { types } from 'node:util';
import { meaningOf } from './instances.ts';
import { TypedText } from './library-values.ts';
import { MAX_JSON_NESTING, MAX_RECORD_BYTES } from './limits.ts';
import { entriesOf, itemsOf } from './nested-values.ts';
import { isJson, JSON_STRING_OR_NUMBER } from './text.ts';
import { formatTimestamp, microsOfDate, tediousText } from './time.ts';

/**
 * A user's value as JSON text, with instances as what they mean, a `bigint` with all its digits and binary as Base64.
 * Gives `undefined` where `JSON.stringify` would write null in place of a value, as for NaN, or would throw.
 */
export function jsonOfValue(root: unknown): string | undefined {
  let size = 0;

  function write(given: unknown, depth: number): string | undefined {
    const value = meaningOf(given);
    if (value === null || value === undefined) return 'null';
    if (depth > MAX_JSON_NESTING || ++size > MAX_RECORD_BYTES) return undefined;
    if (
      typeof value !== 'object' ||
      value instanceof TypedText ||
      types.isDate(value) ||
      types.isUint8Array(value)
    ) {
      return scalarJson(value);
    }

    const items = itemsOf(value);
    const parts: string[] = [];
    for (let index = 0; items && index < items.length; index++) {
      const text = write(items[index], depth + 1);
      if (text === undefined) return undefined;
      parts.push(text);
    }
    if (items) return `[${parts.join(',')}]`;

    const entries = entriesOf(value);
    for (const [key, item] of entries ?? []) {
      if (item === undefined) continue;
      const name = scalarJson(meaningOf(key));
      const text = write(item, depth + 1);
      if (name === undefined || text === undefined) return undefined;
      parts.push(`${name.startsWith('"') ? name : `"${name}"`}:${text}`);
    }
    return entries && `{${parts.join(',')}}`;
  }

  return write(root, 0);
}

function scalarJson(value: unknown): string | undefined {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'boolean' || typeof value === 'bigint' || Number.isFinite(value)) return String(value);
  if (types.isUint8Array(value)) return `"${Buffer.from(value).toString('base64')}"`;
  if (types.isDate(value)) {
    const micros = microsOfDate(value);
    return micros === undefined ? undefined : `"${tediousText(value) ?? formatTimestamp(micros)}"`;
  }
  if (!(value instanceof TypedText)) return undefined;
  if (value.kind === 'double') return scalarJson(Number(value.text));
  return value.kind === 'long' ? value.text : JSON.stringify(value.text);
}

/** Like `JSON.parse`, but a whole number that a `number` would change is a `bigint`. */
export function valueOfJson(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);

  const tag = randomUUID();
  const tagged = text.replace(JSON_STRING_OR_NUMBER, (token) =>
    /^-?\d{16,}$/.test(token) && String(Number(token)) !== token ? `"${tag}${token}"` : token,
  );
  return JSON.parse(tagged, (_key, value) =>
    typeof value === 'string' && value.startsWith(tag) ? BigInt(value.slice(tag.length)) : value,
  );
}

/** The keys of a JSON object with the text of their values, in which no number is rounded. Other text has none. */
export function membersOf(json: string): [name: string, json: string][] {
  const tokens = isJsonObject(json) ? outerTokens(json) : [];
  return Array.from({ length: tokens.length / 2 }, (_, at) => [
    JSON.parse(tokens[2 * at]),
    tokens[2 * at + 1],
  ]);
}

/** The items of a JSON array or the members of an object, each as its text or null. */
export type JsonParts = (string | null)[] | Map<string, string | null>;

/** Splits a JSON array or object. Gives `undefined` if a key is repeated, since one of its values would be lost. */
export function splitJson(json: string): JsonParts | undefined {
  if (!isJson(json)) return undefined;
  const orNull = (text: string): string | null => (text === 'null' ? null : text);
  if (json.startsWith('[')) return outerTokens(json).map(orNull);

  const members = membersOf(json);
  const parts = new Map(members.map(([name, text]) => [name, orNull(text)]));
  return parts.size === members.length ? parts : undefined;
}

export function joinJson(parts: JsonParts): string {
  if (Array.isArray(parts)) return `[${parts.map((text) => text ?? 'null').join(',')}]`;
  return `{${Array.from(parts, ([name, text]) => `${JSON.stringify(name)}:${text ?? 'null'}`).join(',')}}`;
}

/** The text of each item of a JSON array, or of an object's keys and values in turn. */
function outerTokens(json: string): string[] {
  const tokens: string[] = [];
  const outline = json.replace(JSON_STRING_OR_NUMBER, (token) => '0'.repeat(token.length));
  let [depth, start] = [0, 0];

  for (const { 0: mark, index } of outline.matchAll(/[{}[\],:]/g)) {
    if ('{['.includes(mark)) depth++;
    if (depth === 1) {
      tokens.push(json.slice(start, index).trim());
      start = index + 1;
    }
    if ('}]'.includes(mark)) depth--;
  }
  return tokens.filter((token) => token !== '');
}

export function isJsonObject(text: string): boolean {
  return text.trimStart().startsWith('{') && isJson(text);
}

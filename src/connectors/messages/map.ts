import { isUtf8 } from 'node:buffer';
import { UnusableRow } from '../../batch/row-loader.ts';
import { type ErrorCode, LakesinkError, messageOf } from '../../core/error.ts';
import { isRecord } from '../../schema/datum.ts';
import { quoteValue } from '../../schema/outline.ts';
import type { Schema } from '../../schema/types.ts';
import { ExactJson } from './exact-json.ts';

/** One partition of a hub or a topic. */
export interface Partition {
  /** The name under which the dataset stores its offset. */
  readonly stream: string;
  /** Names one of its messages for a person, as in `event 7 of ns/hub/0`. */
  describe(offset: number): string;
}

export interface Message {
  readonly partition: Partition;
  readonly offset: number;
  /** JSON, as text or as bytes. `null` is a tombstone: a message with no body. */
  readonly body: Uint8Array | string | null;
}

/** What a message gives. In place of a row that could not be made, it has an `UnusableRow`. */
export type MessageRows = readonly object[];

type Mapped<Row> = Row | readonly Row[] | null;

/** The option `map`. `Info` is what the connector knows of a message besides its body. */
export type MessageMap<Row, Body, Info> = (body: Body, info: Info) => Mapped<Row> | Promise<Mapped<Row>>;

const UTF8 = new TextDecoder();

/**
 * Makes the rows of a message, and throws only if the fault lies elsewhere than in the message. It makes a promise only
 * if `map` does.
 */
export function mapBody(
  body: Message['body'],
  schema: Schema,
  map: ((body: unknown) => unknown) | undefined,
): MessageRows | Promise<MessageRows> {
  if (body instanceof Uint8Array && !isUtf8(body))
    return deadLetter('the body is not UTF-8 text, so it is kept here as base64.');
  if (body === null && !map)
    return deadLetter('it is a tombstone, which has no body. Set map to make a row of it, or none.');

  let json: ExactJson;
  try {
    json = new ExactJson(textOf(body));
  } catch (error) {
    return deadLetter(`the body is not JSON: ${messageOf(error)}`);
  }

  const rowsOf = (result: unknown): MessageRows =>
    itemsOf(result).map((item) => (isRecord(item) ? json.restore(item, schema) : notARow(item, map)));
  try {
    const result = map ? map(json.value) : [json.value];
    return isPromiseLike(result) ? Promise.resolve(result).then(rowsOf).catch(unmapped) : rowsOf(result);
  } catch (error) {
    return unmapped(error);
  }
}

/** A message's body as its dead letter has it. */
export function recordOf({ body }: Message): string {
  return body instanceof Uint8Array && !isUtf8(body) ? Buffer.from(body).toString('base64') : textOf(body);
}

function textOf(body: Message['body']): string {
  return body instanceof Uint8Array ? UTF8.decode(body) : (body ?? 'null');
}

function isPromiseLike(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

function unmapped(error: unknown): MessageRows {
  if (isFaultOfStoreOrTable(error)) throw error;
  const cause = error instanceof Error ? error.message : quoteValue(error);
  return deadLetter(`no row could be made of it: ${cause}`);
}

const STORE_AND_TABLE_ERRORS: readonly ErrorCode[] = ['CORRUPT', 'UNSUPPORTED', 'ACCESS_DENIED', 'STORAGE'];

/** `map` may look something up in another dataset. */
function isFaultOfStoreOrTable(error: unknown): boolean {
  return error instanceof LakesinkError && (error.retryable || STORE_AND_TABLE_ERRORS.includes(error.code));
}

/** The rows of a message that is one dead letter. */
export function deadLetter(reason: string, facts?: UnusableRow['facts']): MessageRows {
  return [new UnusableRow(reason, null, facts)];
}

/** Only `null` means no rows. `undefined` is kept and rejected, since it means that `map` forgot to return. */
function itemsOf(result: unknown): readonly unknown[] {
  if (result === null) return [];
  return Array.isArray(result) ? result : [result];
}

function notARow(item: unknown, map: unknown): UnusableRow {
  const reason = map
    ? `map gave ${quoteValue(item)}. It must give a row object, a list of them, or null for none.`
    : `the body is ${quoteValue(item)}, not an object. Send an object, or set map to make rows of it.`;
  return new UnusableRow(reason, null);
}

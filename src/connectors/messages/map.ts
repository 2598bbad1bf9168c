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

export interface MappedMessage extends Omit<Message, 'body'> {
  /** The original body, for a dead letter. */
  readonly record: string;
  readonly rows: readonly object[];
}

type Mapped<Row> = Row | readonly Row[] | null;

/** The option `map`. `Info` is what the connector knows of a message besides its body. */
export type MessageMap<Row, Body, Info> = (body: Body, info: Info) => Mapped<Row> | Promise<Mapped<Row>>;

const UTF8 = new TextDecoder();

/** Makes the rows of a message. A bad one becomes an `UnusableRow`, and it throws only if the fault lies elsewhere. */
export async function mapMessage(
  { partition, offset, body }: Message,
  schema: Schema,
  map: ((body: unknown) => unknown) | undefined,
): Promise<MappedMessage> {
  const record = body instanceof Uint8Array ? UTF8.decode(body) : (body ?? 'null');
  const message: MappedMessage = { partition, offset, record, rows: [] };
  if (body instanceof Uint8Array && !isUtf8(body)) {
    const base64 = Buffer.from(body).toString('base64');
    return asDeadLetter(
      { ...message, record: base64 },
      'the body is not UTF-8 text, so it is kept here as base64.',
    );
  }
  if (body === null && !map)
    return asDeadLetter(
      message,
      'it is a tombstone, which has no body. Set map to make a row of it, or none.',
    );

  let json: ExactJson;
  try {
    json = new ExactJson(record);
  } catch (error) {
    return asDeadLetter(message, `the body is not JSON: ${messageOf(error)}`);
  }

  try {
    const items = map ? itemsOf(await map(json.value)) : [json.value];
    const rows = items.map((item) => (isRecord(item) ? json.restore(item, schema) : notARow(item, map)));
    return { partition, offset, record, rows };
  } catch (error) {
    if (isFaultOfStoreOrTable(error)) throw error;
    const cause = error instanceof Error ? error.message : quoteValue(error);
    return asDeadLetter(message, `no row could be made of it: ${cause}`);
  }
}

const STORE_AND_TABLE_ERRORS: readonly ErrorCode[] = ['CORRUPT', 'UNSUPPORTED', 'ACCESS_DENIED', 'STORAGE'];

/** `map` may look something up in another dataset. */
function isFaultOfStoreOrTable(error: unknown): boolean {
  return error instanceof LakesinkError && (error.retryable || STORE_AND_TABLE_ERRORS.includes(error.code));
}

/** Replaces a message's rows with one dead letter. */
export function asDeadLetter(
  message: MappedMessage,
  reason: string,
  facts?: UnusableRow['facts'],
): MappedMessage {
  return { ...message, rows: [new UnusableRow(reason, null, facts)] };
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

import { isUtf8 } from 'node:buffer';
import { recordText } from '../../batch/rejection.ts';
import { UnusableRow } from '../../batch/row-loader.ts';
import { messageOf, quote } from '../../core/error.ts';
import { isRecord } from '../../schema/datum.ts';
import type { Schema } from '../../schema/types.ts';
import type { EventInfo, HubEvent } from './delivery.ts';
import { ExactJson } from './exact-json.ts';

type Mapped<Row> = Row | readonly Row[] | null;

export type EventMap<Row = unknown, Body = unknown> = (
  body: Body,
  event: EventInfo,
) => Mapped<Row> | Promise<Mapped<Row>>;

export interface MappedEvent {
  readonly sequenceNumber: number;
  /** The body as it came, for a dead letter. */
  readonly record: string;
  /** Objects that no other event shares. */
  readonly rows: readonly object[];
}

/** Never fails: whatever is wrong with the event becomes a row that is bound for the dead letters. */
export async function mapEvent(
  { message, info }: HubEvent,
  schema: Schema,
  map: EventMap | undefined,
): Promise<MappedEvent> {
  const event = { sequenceNumber: info.sequenceNumber, record: textOf(message), rows: [] };
  if (message instanceof Uint8Array && !isUtf8(message)) {
    const record = Buffer.from(message).toString('base64');
    return unusable({ ...event, record }, 'the body is not UTF-8 text, so it is kept here as base64.');
  }

  let json: ExactJson;
  try {
    json = new ExactJson(event.record);
  } catch (error) {
    return unusable(event, `the body is not JSON: ${messageOf(error)}`);
  }
  if (json.hasBigint && isParsed(message)) {
    return unusable(event, "a number past 2^53 was rounded on its way here. Keep dataType 'binary'.");
  }

  try {
    const made = map ? await map(json.value, info) : json.value;
    const items = map ? listOf(made) : [made];
    const rows = items.map((item) => (isRecord(item) ? json.restore(item, schema) : notARow(item, map)));
    return { ...event, rows };
  } catch (error) {
    return unusable(event, `no row could be made of it: ${describe(error)}`);
  }
}

/** The same event as one dead letter. */
export function unusable(event: MappedEvent, reason: string): MappedEvent {
  return { ...event, rows: [new UnusableRow(reason, null)] };
}

/** A user's code may throw anything. */
function describe(error: unknown): string {
  return error instanceof Error ? error.message : quote(error);
}

/** The host gives bytes, unless the registration was changed; a user's test may give text or values. */
function isParsed(message: unknown): boolean {
  return typeof message !== 'string' && !(message instanceof Uint8Array);
}

function textOf(message: unknown): string {
  if (message instanceof Uint8Array) return new TextDecoder().decode(message);
  return typeof message === 'string' ? message : recordText(message);
}

/** `undefined` stays, to be refused: it is what a `map` gives that forgot to return its row. */
function listOf(made: unknown): readonly unknown[] {
  return made === null ? [] : [made].flat();
}

function notARow(item: unknown, map: EventMap | undefined): UnusableRow {
  const reason = map
    ? `map gave ${quote(item)}. It must give a row object, a list of them, or null for none.`
    : `the body is ${quote(item)}, not an object. Send an object, or set map to make rows of it.`;
  return new UnusableRow(reason, null);
}

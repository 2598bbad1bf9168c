import { isUtf8 } from 'node:buffer';
import { UnusableRow } from '../../batch/row-loader.ts';
import { recordText } from '../../batch/source.ts';
import { messageOf, quote } from '../../core/error.ts';
import { invalidOption, isObject } from '../../core/options.ts';
import { isRecord, type Row } from '../../schema/datum.ts';
import type { Schema } from '../../schema/types.ts';
import { ExactJson } from './exact-json.ts';

/** What the hub knows of an event, beside its body. */
export interface EventInfo {
  /** Its place in its partition. */
  readonly sequenceNumber: number;
  /** The partition, such as `'0'`. */
  readonly partitionId: string;
  /** When the hub took it. */
  readonly enqueuedTime: Date | undefined;
  /** What its sender attached. The host lowers the first letter of each key. */
  readonly properties: Readonly<Record<string, unknown>>;
}

export interface HubEvent {
  readonly message: unknown;
  readonly info: EventInfo;
}

/** One call of the handler: consecutive events of one partition. */
export interface Delivery {
  /** `namespace/hub/id`, which no other partition shares. */
  readonly partition: string;
  readonly events: readonly HubEvent[];
}

/** Pairs each message with its part of the host's untyped metadata. */
export function readDelivery(messages: unknown, metadata: Readonly<Row>, hubName: string): Delivery {
  const context: Row = isRecord(metadata.partitionContext) ? metadata.partitionContext : {};

  // For a single event, the host sends no lists and leaves `Array` off the names.
  const isSingle = 'sequenceNumber' in metadata && !('sequenceNumberArray' in metadata);
  const column = (name: string): readonly unknown[] =>
    isSingle ? [metadata[name]] : listOf(metadata[`${name}Array`]);
  const bodies: unknown[] = isSingle || !Array.isArray(messages) ? [messages] : messages;

  if (bodies.length !== column('sequenceNumber').length) {
    throw notABatch('one number in sequenceNumberArray for each message');
  }
  const partitionId = String(context.partitionId ?? '');
  if (partitionId === '') throw notABatch('partitionContext.partitionId');

  const events = bodies.map((message, index): HubEvent => {
    const properties = column('properties')[index];
    const info = {
      sequenceNumber: toSequenceNumber(column('sequenceNumber')[index]),
      partitionId,
      enqueuedTime: toTime(column('enqueuedTimeUtc')[index]),
      properties: isRecord(properties) ? properties : {},
    };
    return { message, info };
  });

  // Azure ignores letter case in these names, so a setting that is retyped must not begin a new stream.
  const names = [context.fullyQualifiedNamespace, context.eventHubName ?? hubName, partitionId];
  return { partition: names.filter(Boolean).join('/').toLowerCase(), events };
}

function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

/** A 64-bit value comes as a number, as text, or as the two halves of a protobuf `Long`. */
function toSequenceNumber(value: unknown): number {
  const isLong = isObject(value) && 'low' in value && 'high' in value;
  const digits = String(isLong ? Number(value.high) * 2 ** 32 + (Number(value.low) >>> 0) : value);
  if (/^\d+$/.test(digits) && Number.isSafeInteger(Number(digits))) return Number(digits);
  throw notABatch(`whole numbers below 2^53 in sequenceNumberArray, not ${quote(value)}`);
}

/** The host leaves the zone out, which `Date` would take for local time. */
function toTime(value: unknown): Date | undefined {
  if (typeof value !== 'string') return value instanceof Date ? value : undefined;
  return new Date(/(?:Z|[+-]\d\d:\d\d)$/.test(value) ? value : `${value}Z`);
}

function notABatch(needed: string): Error {
  return invalidOption(
    `To land each event once, the handler needs in context.triggerMetadata ${needed}. ` +
      'In a test, pass what the host would.',
  );
}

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
    const items = map ? itemsOf(made) : [made];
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
function itemsOf(made: unknown): readonly unknown[] {
  return made === null ? [] : [made].flat();
}

function notARow(item: unknown, map: EventMap | undefined): UnusableRow {
  const reason = map
    ? `map gave ${quote(item)}. It must give a row object, a list of them, or null for none.`
    : `the body is ${quote(item)}, not an object. Send an object, or set map to make rows of it.`;
  return new UnusableRow(reason, null);
}

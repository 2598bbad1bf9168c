import { quote } from '../../core/error.ts';
import { invalidOption, isObject } from '../../core/options.ts';
import { isRecord, type Row } from '../../schema/datum.ts';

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

import { invalidOption, isObject } from '../../core/options.ts';
import { isRecord, type Row } from '../../schema/datum.ts';
import { quoteValue, recordText } from '../../schema/outline.ts';
import { ExactJson } from '../messages/exact-json.ts';

/** An event's metadata. */
export interface EventInfo {
  /** The event's position in its partition. */
  readonly sequenceNumber: number;
  /** The partition, such as `'0'`. */
  readonly partitionId: string;
  /** When the hub accepted the event. */
  readonly enqueuedTime: Date | undefined;
  /** The application properties that the sender set. The host lowercases the first letter of each key. */
  readonly properties: Readonly<Record<string, unknown>>;
}

export interface HubEvent {
  readonly message: unknown;
  readonly info: EventInfo;
}

/** One call of the handler: consecutive events of one partition. */
interface Delivery {
  /** `namespace/hub/id`, which no other partition shares. */
  readonly partition: string;
  readonly partitionId: string;
  readonly events: readonly HubEvent[];
}

/** Pairs each message with its entries in the host's untyped metadata. */
export function readDelivery(messages: unknown, metadata: Readonly<Row>, hubName: string): Delivery {
  const context: Row = isRecord(metadata.partitionContext) ? metadata.partitionContext : {};

  // For a single event, the host sends no lists and leaves `Array` off the names.
  const isSingle = 'sequenceNumber' in metadata && !('sequenceNumberArray' in metadata);
  const valuesOf = (name: string): readonly unknown[] =>
    isSingle ? [metadata[name]] : listOf(metadata[`${name}Array`]);
  const bodies: unknown[] = isSingle || !Array.isArray(messages) ? [messages] : messages;

  if (bodies.length !== valuesOf('sequenceNumber').length) {
    throw metadataError('one number in sequenceNumberArray for each message');
  }
  const partitionId = String(context.partitionId ?? '');
  if (partitionId === '') throw metadataError('partitionContext.partitionId');

  const events = bodies.map((message, index): HubEvent => {
    const properties = valuesOf('properties')[index];
    const info = {
      sequenceNumber: toSequenceNumber(valuesOf('sequenceNumber')[index]),
      partitionId,
      enqueuedTime: toTime(valuesOf('enqueuedTimeUtc')[index]),
      properties: isRecord(properties) ? properties : {},
    };
    return { message, info };
  });

  // Azure ignores letter case in these names, so changing the case of a setting must not start a new stream.
  const names = [context.fullyQualifiedNamespace, context.eventHubName ?? hubName, partitionId];
  return { partition: names.filter(Boolean).join('/').toLowerCase(), partitionId, events };
}

function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

/** A 64-bit value comes as a number, as text, or as the two halves of a protobuf `Long`. */
function toSequenceNumber(value: unknown): number {
  const isLong = isObject(value) && 'low' in value && 'high' in value;
  const digits = String(isLong ? Number(value.high) * 2 ** 32 + (Number(value.low) >>> 0) : value);
  if (/^\d+$/.test(digits) && Number.isSafeInteger(Number(digits))) return Number(digits);
  throw metadataError(`whole numbers below 2^53 in sequenceNumberArray, not ${quoteValue(value)}`);
}

const HAS_ZONE = /(?:Z|[+-]\d\d:\d\d)$/;

/** The host sends UTC times without a zone, which `Date` would read as local time. */
function toTime(value: unknown): Date | undefined {
  const time = typeof value === 'string' ? new Date(HAS_ZONE.test(value) ? value : `${value}Z`) : value;
  return time instanceof Date && !Number.isNaN(time.getTime()) ? time : undefined;
}

function metadataError(needed: string): Error {
  return invalidOption(
    `To land each event once, the handler needs in context.triggerMetadata ${needed}. ` +
      'In a test, pass what the host would.',
  );
}

/** The host gives bytes, unless the registration was changed; a user's test may give text or values. */
export function bodyOf({ message, info }: HubEvent): Uint8Array | string {
  if (typeof message === 'string' || message instanceof Uint8Array) return message;
  const text = recordText(message);
  if (!hasBigint(text)) return text;
  throw invalidOption(
    `In event ${info.sequenceNumber}, a number past 2^53 was rounded on its way here. ` +
      "Keep the registration's dataType 'binary'.",
  );
}

function hasBigint(text: string): boolean {
  try {
    return new ExactJson(text).hasBigint;
  } catch {
    // Text that is not JSON becomes a dead letter later.
    return false;
  }
}

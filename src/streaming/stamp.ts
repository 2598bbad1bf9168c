// A connector stores the time of the message at a stream's offset, by which it can tell that the source was made anew.
//
// The time is one number beside the offset, its stamp: the milliseconds since 1970, and then the offset's low bits.
// A writer that knows no times moves only the offset, and those bits then show that the stamp is out of date.

import type { Markers } from '../table/markers.ts';

const OFFSET_BITS = 20;

/** The stamp of a later time, after the year 2248, would not fit a long. */
const END_OF_TIMES = 2 ** (63 - OFFSET_BITS);

/** Gives nothing if the time is unknown or out of range. */
export function stampOf(offset: bigint, time: number | undefined): bigint | undefined {
  if (time === undefined || !(time > 0 && time < END_OF_TIMES)) return undefined;
  return (BigInt(time) << BigInt(OFFSET_BITS)) | BigInt.asUintN(OFFSET_BITS, offset);
}

/** A stream's offset, and the time that was stored with that offset, if one was. */
export async function positionOf(
  markers: Markers,
  stream: string,
): Promise<{ offset?: bigint; time?: number }> {
  const [offset] = await markers.get('stream', [stream]);
  return { offset, time: offset === undefined ? undefined : await timeInStamp(markers, stream, offset) };
}

/** The time in the stamp of this name, if that was stored with this offset. */
export async function timeInStamp(
  markers: Markers,
  name: string,
  offset: bigint,
): Promise<number | undefined> {
  const [stamp = 0n] = await markers.get('stamp', [name]);
  const time = Number(stamp >> BigInt(OFFSET_BITS));
  return stampOf(offset, time) === stamp ? time : undefined;
}

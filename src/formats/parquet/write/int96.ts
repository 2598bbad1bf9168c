import { ByteBuffer } from '../../../core/byte-buffer.ts';
import { DAY_MILLIS } from '../../../schema/time.ts';
import { JULIAN_DAY_OF_1970, Physical } from '../spec.ts';
import type { LeafValues } from './leaf-values.ts';
import type { StoredType } from './stored-type.ts';

export const INT96: StoredType = { physical: Physical.INT96, width: 12 };

const DAY_MICROS = BigInt(DAY_MILLIS) * 1000n;

/** Turns a leaf's microseconds since 1970 into Spark's default: nanoseconds within the day, then the Julian day. */
export function convertToInt96(values: LeafValues): void {
  const { source, starts, ends, count } = values;
  const out = new ByteBuffer(count * INT96.width);

  for (let index = 0; index < count; index++) {
    const micros = source.view.getBigInt64(starts[index], true);
    const withinDay = ((micros % DAY_MICROS) + DAY_MICROS) % DAY_MICROS;
    const day = Number((micros - withinDay) / DAY_MICROS);
    out.view.setBigInt64(out.length, withinDay * 1000n, true);
    out.view.setInt32(out.length + 8, day + JULIAN_DAY_OF_1970, true);

    starts[index] = out.length;
    out.length += INT96.width;
    ends[index] = out.length;
  }
  values.source = out;
  values.byteLength = out.length;
}

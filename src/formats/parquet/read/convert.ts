// Converts a leaf's values to a declared or stored type that its decoder cannot fill. Each must convert exactly.

import { BATCH_BYTES } from '../../../batch/batch.ts';
import { Column } from '../../../batch/column.ts';
import { quote } from '../../../core/error.ts';
import type { Datum } from '../../../schema/datum.ts';
import { fitInteger, fromText, toText } from '../../../schema/text.ts';
import { DAY_MICROS } from '../../../schema/time.ts';
import {
  isInteger,
  isNumeric,
  isTimestamp,
  type ScalarType,
  typeName,
  unixUnitOf,
} from '../../../schema/types.ts';
import { decodesAs } from '../../../schema/widening.ts';
import type { Block } from './blocks.ts';
import { DecodeError } from './errors.ts';
import { sliceColumn } from './zip.ts';

/** Whether values of type `from` can be read as `to`, as long as each is exact in it. */
export function canConvert(from: ScalarType, to: ScalarType): boolean {
  if (decodesAs(from, to) || from.kind === 'string' || to.kind === 'string') return true;
  if (isNumeric(from) && unixUnitOf(to)) return true;
  return (isNumeric(from) && isNumeric(to)) || (from.kind === 'date' && isTimestamp(to));
}

/** Returns `undefined` if the value would change. */
function convert(from: ScalarType, to: ScalarType, datum: NonNullable<Datum>): Datum | undefined {
  if (from.kind === 'date' && isTimestamp(to)) return BigInt(datum as number) * DAY_MICROS;
  if (from.kind === 'long' && to.kind === 'double') {
    return BigInt(Number(datum)) === datum ? Number(datum) : undefined;
  }
  if (typeof datum === 'number' && isInteger(to)) {
    return Number.isInteger(datum) ? fitInteger(to.kind, BigInt(datum)) : undefined;
  }
  if (from.kind === 'string' && to.kind === 'binary') return Buffer.from(datum as string);

  const converted = fromText(to, toText(from, datum));
  if (converted === undefined || converted === null) return converted;
  // Only these two types round what they parse.
  const mayRound = isNumeric(from) && (to.kind === 'float' || to.kind === 'double');
  if (!mayRound || Object.is(converted, datum)) return converted;
  return Object.is(fromText(from, toText(to, converted)), datum) ? converted : undefined;
}

/**
 * `rowsBefore` counts the file's rows before the first block. Each converted value is a copy, so a block whose entries
 * share one long value of a dictionary is cut into several.
 */
export async function* convertBlocks(
  blocks: AsyncIterable<Block>,
  from: ScalarType,
  to: ScalarType,
  rowsBefore: number,
): AsyncGenerator<Block, undefined> {
  let row = rowsBefore;
  for await (const block of blocks) {
    const { definitions, repetitions, skipped = 0 } = block;
    row += skipped;
    for (let start = 0, end = 0; start < definitions.length; start = end) {
      const column = new Column(to, definitions.length - start);
      for (; end < definitions.length && column.heap.length < BATCH_BYTES; end++) {
        if (!repetitions[end]) row++;
        const datum = block.column.get(end);
        if (datum === null) continue;
        const converted = convert(from, to, datum);
        if (converted === undefined) throw inexact(toText(from, datum), from, to, row);
        column.set(end - start, converted);
      }
      yield {
        column: sliceColumn(column, 0, end - start),
        definitions: definitions.subarray(start, end),
        repetitions: repetitions.subarray(start, end),
        skipped: start === 0 ? skipped : 0,
      };
    }
  }
}

function inexact(text: string, from: ScalarType, to: ScalarType, row: number): DecodeError {
  const message =
    `row ${row} has the ${typeName(from)} ${quote(text)}, which cannot be read as ${typeName(to)} with nothing lost. ` +
    'Declare a type that holds it in schema, or write the file again.';
  return Object.assign(new DecodeError('SCHEMA_MISMATCH', message, 'schema'), { row });
}

// What a file's footer says about the whole file.

import { compareDatums, type Datum } from '../../../schema/datum.ts';
import { toText } from '../../../schema/text.ts';
import type { Schema } from '../../../schema/types.ts';
import type { ColumnStats, FieldMatch, InputFile } from '../../format.ts';
import { boundsOf } from './bounds.ts';
import { fieldOf } from './describe.ts';
import { inFile } from './errors.ts';
import { FileBytes } from './file-bytes.ts';
import { type RowGroup, readFooter, TAIL_BYTES } from './footer.ts';
import { findUnknownField } from './projection.ts';
import type { Leaf, Shape } from './shape.ts';

export interface FileSummary {
  readonly schema: Schema;
  readonly rows: number;
  readonly stats: ColumnStats[];
}

export async function summariseFile(file: InputFile, signal?: AbortSignal): Promise<FileSummary> {
  try {
    const footer = await readFooter(new FileBytes(file, signal), TAIL_BYTES);
    const groups = [...footer.rowGroups()].filter(({ rowCount }) => rowCount > 0);

    const statsBelow = (fields: ReadonlyMap<string, Shape>, parent: readonly string[]): ColumnStats[] =>
      [...fields].flatMap(([name, shape]) => {
        const path = [...parent, name];
        if (shape.kind === 'struct') return statsBelow(shape.fields, path);
        if (shape.kind !== 'leaf') return [];
        // Other writers leave NaN out of the bounds of floats, which are then no bounds to an engine that sorts it last.
        const isFloat = shape.scalar.type.kind === 'float' || shape.scalar.type.kind === 'double';
        return leafStats(path, shape, groups, footer.hasTypeOrder && (!isFloat || footer.isOurs));
      });

    return {
      schema: Array.from(footer.columns, ([name, shape]) => fieldOf(name, shape)),
      rows: groups.reduce((rows, { rowCount }) => rows + rowCount, 0),
      stats: statsBelow(footer.columns, []),
    };
  } catch (error) {
    throw inFile(file.url, error);
  }
}

/** Whether a file holds a column, or a field at any depth, that `fields` lacks. */
export async function holdsOtherFields(
  file: InputFile,
  fields: Schema,
  match: FieldMatch | undefined,
  signal?: AbortSignal,
): Promise<boolean> {
  try {
    const footer = await readFooter(new FileBytes(file, signal), TAIL_BYTES);
    return findUnknownField(footer.columns, fields, match) !== undefined;
  } catch (error) {
    throw inFile(file.url, error);
  }
}

/** Gives none unless every row group counts its nulls, and no bounds unless every one with values has them. */
function leafStats(
  path: readonly string[],
  leaf: Leaf,
  groups: readonly RowGroup[],
  trustsBounds: boolean,
): ColumnStats[] {
  const { type } = leaf.scalar;
  let nulls = 0;
  let min: Datum = null;
  let max: Datum = null;
  let isBounded = type.kind !== 'binary';

  for (const group of groups) {
    const chunk = group.chunkOf(leaf);
    const nullCount = chunk.statistics?.optionalInteger(3);
    if (nullCount === undefined || nullCount < 0) return [];
    nulls += nullCount;
    if (!isBounded || nullCount === chunk.entryCount) continue;

    const { min: lower = null, max: upper = null } = boundsOf(chunk, leaf.scalar, type, trustsBounds);
    isBounded = lower !== null && upper !== null;
    if (min === null || compareDatums(type, lower, min) < 0) min = lower;
    if (max === null || compareDatums(type, upper, max) > 0) max = upper;
  }

  if (!isBounded || min === null || max === null) return [{ path, nulls }];
  // Parquet writes a minimum of zero as -0 and a maximum of zero as +0, so the file's own value is not known.
  const isFloat = type.kind === 'float' || type.kind === 'double';
  if (isFloat && (min === 0 || max === 0)) return [{ path, nulls }];
  return [{ path, nulls, min: toText(type, min), max: toText(type, max) }];
}

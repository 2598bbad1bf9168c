// Turns a split of CSV or JSON Lines into Parquet's packed rows with a kernel, which visits each cell once.
//
// The kernel takes only the cells that `ColumnReader.readFast` would take, and only rows that pass the job's checks. At
// anything else it gives up, and JavaScript reads the split.

import type { ByteBuffer } from '../core/byte-buffer.ts';
import { distinctValues } from '../formats/parquet/write/dictionary.ts';
import { ValueArray } from '../formats/parquet/write/leaf-values.ts';
import { unpackCells } from '../formats/parquet/write/packed-rows.ts';
import { MAX_ENCODED_BYTES, type RecordsPlan } from '../ingest/splits.ts';
import type { ColumnPlan } from '../ingest/types/column-plan.ts';
import { trustsPoint } from '../ingest/types/local-values.ts';
import { withKernels } from '../kernels/kernels.ts';
import { readTextRows, type TextColumn, type TextTable } from '../kernels/text-rows.ts';
import { type Field, isTemporal, sameType } from '../schema/types.ts';
import { type EncodedSplit, type SplitJob, SplitKeys } from './split-job.ts';

/** Replaces the contents of `out` with the rows. Returns nothing if JavaScript must read the split. */
export function packText(
  job: SplitJob,
  plan: RecordsPlan,
  chunks: readonly Uint8Array[],
  out: ByteBuffer,
): EncodedSplit | undefined {
  const table = tableOf(job, plan);
  if (!table) return undefined;

  return withKernels((kernels) => {
    const rows = readTextRows(kernels, table, chunks, MAX_ENCODED_BYTES);
    const keyed = rows && keysOf(job, new ValueArray(kernels, rows.keys, rows.count, 0));
    if (!rows || !keyed) return undefined;

    const { lines, count, start } = rows;
    const ends = new Uint32Array(kernels.words(rows.ends, count));
    out.length = 0;
    out.append(kernels.bytes(start, ends[count - 1]));
    for (let row = 0; row < count; row++) ends[row] -= start;
    return { lines, bytes: out.contents(), ends, ...keyed };
  });
}

/** Rows with equal routing cells have one key, so buckets and time rules are applied only to the distinct cells. */
function keysOf(
  job: SplitJob,
  cells: ValueArray,
): Pick<EncodedSplit, 'keys' | 'keyCount' | 'keyColumns'> | undefined {
  const distinct = distinctValues(cells, cells.count, cells.plainSize);
  if (!distinct) return undefined;

  const { entries, indices } = distinct;
  const splitKeys = new SplitKeys(job);
  const keyByEntry = new Int32Array(entries.count);
  splitKeys.find(
    {
      schema: job.routing,
      columns: unpackCells(job.routing, entries),
      length: entries.count,
      positionOf: (row) => ({ unit: 'row', number: row + 1 }),
    },
    keyByEntry,
  );

  const keys = new Int32Array(cells.kernels.words(indices, cells.count));
  for (let row = 0; row < keys.length; row++) keys[row] = keyByEntry[keys[row]];
  return { keys, ...splitKeys.distinct };
}

/** Returns nothing for a job or a file that the kernels do not handle. */
function tableOf(
  { spec, checks, routing }: SplitJob,
  { syntax: layout, names, state }: RecordsPlan,
): TextTable | undefined {
  const syntax = syntaxOf(layout);
  if (spec.format.name !== 'parquet' || !syntax || names.length === 0) return undefined;

  const plans = new Map(state.plans.map((plan) => [plan.field.name, plan]));
  const inFiles = checks.columns.slice(0, spec.schema.length);
  // The kernel checks a cell only as it writes it.
  const written = new Set([...inFiles, ...routing].map(({ name }) => name));
  if (!names.every((name) => plans.has(name) && written.has(name))) return undefined;

  const cells = new Map(names.map((name, index) => [name, index]));
  const required = new Set(checks.required.map(({ source }) => source));
  const textColumnOf = (field: Field): TextColumn => ({
    cell: cells.get(field.name),
    kind: isPlain(plans.get(field.name), field) ? field.type.kind : undefined,
    isRequired: required.has(field.name),
    maxBytes: field.maxLength,
  });
  return { syntax, names, columns: inFiles.map(textColumnOf), keyColumns: routing.map(textColumnOf) };
}

function syntaxOf(layout: RecordsPlan['syntax']): TextTable['syntax'] | undefined {
  if (layout === 'json') return layout;
  const { delimiter, dialect, quote, nullValue, escapeFormulas, isPadded, logFields } = layout;
  if (quote === false || nullValue || escapeFormulas || isPadded || logFields) return undefined;
  return { delimiter, escaper: dialect === 'spark' ? '\\' : '"' };
}

/** Whether the column's cells have the usual form of the type that the table gives it. */
function isPlain(plan: ColumnPlan | undefined, { type }: Field): boolean {
  if (!plan || !sameType(plan.field.type, type)) return false;
  if (type.kind === 'string') return plan.basis === 'known';
  if (isTemporal(type)) return plan.valueFormat.datePattern === undefined;
  return (type.kind !== 'float' && type.kind !== 'double') || trustsPoint(plan.valueFormat);
}

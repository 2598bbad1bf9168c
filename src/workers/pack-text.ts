// Turns a split of CSV or JSON Lines into Parquet's packed rows with a kernel, which visits each cell once.
//
// The kernel takes only the cells that `ColumnReader.readFast` would take, and only rows that pass the job's checks. At
// anything else it gives up, and JavaScript reads the split.

import type { ByteBuffer } from '../core/byte-buffer.ts';
import { ValueArray } from '../formats/parquet/write/leaf-values.ts';
import { MAX_ENCODED_BYTES, type RecordsPlan } from '../ingest/splits.ts';
import type { ColumnPlan } from '../ingest/types/column-plan.ts';
import { trustsPoint } from '../ingest/types/local-values.ts';
import { withKernels } from '../kernels/kernels.ts';
import { readTextRows, type TextColumn, type TextTable } from '../kernels/text-rows.ts';
import { type Field, isTemporal, sameType } from '../schema/types.ts';
import { splitOfKernelRows } from './kernel-split.ts';
import type { EncodedSplit, SplitJob } from './split-job.ts';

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
    return rows && splitOfKernelRows(job, rows, new ValueArray(kernels, rows.keys, rows.count, 0), out);
  });
}

/** Returns nothing for a job or a file that the kernels do not handle. */
function tableOf(
  { spec, checks, routing }: SplitJob,
  { syntax: layout, names, state }: RecordsPlan,
): TextTable | undefined {
  const syntax = syntaxOf(layout);
  if (!syntax || names.length === 0) return undefined;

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

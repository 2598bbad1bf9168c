// What an `alter` does to data files: it rewrites those that other engines would misread, and checks the others.

import { type Batch, columnOf, reshape } from '../batch/batch.ts';
import { Column } from '../batch/column.ts';
import { rowError } from '../batch/source.ts';
import { mapInParallel } from '../core/async.ts';
import { quote } from '../core/error.ts';
import { phase } from '../core/telemetry.ts';
import { parquetColumns } from '../files/inference.ts';
import type { DataFile } from '../files/scan-plan.ts';
import type { FileFormat } from '../formats/options.ts';
import { FileScan } from '../scan/scan-files.ts';
import { type Cast, exactCast } from '../schema/cast.ts';
import { findColumn } from '../schema/column-names.ts';
import { whyNot } from '../schema/misfit.ts';
import { quoteValue } from '../schema/outline.ts';
import { fromText, toText } from '../schema/text.ts';
import { type DataType, type Field, isInteger, STRING, sameType, typeName } from '../schema/types.ts';
import { toValue } from '../schema/value.ts';
import type { AlterPlan } from '../table/metadata/alteration.ts';
import type { Snapshot } from '../table/snapshot.ts';
import type { StagedDataFile } from '../table/transaction.ts';
import type { WriteLimits } from '../writer/file-set.ts';
import type { Job } from './job.ts';
import { asCopied, checkMayRewrite, rewriteFiles } from './rewrite.ts';

const FOOTERS_AT_ONCE = 16;

/** A column before and after the change. */
interface Conversion {
  readonly from: Field;
  readonly to: Field;
}

export function concernsFiles(plan: AlterPlan): boolean {
  return plan.converted.size > 0 || outdatedNames(plan).length > 0;
}

/** `task` tells the names of the new files from those of the job's earlier calls. */
export async function alterFiles(
  job: Job,
  plan: AlterPlan,
  snapshot: Snapshot,
  limits: WriteLimits,
  task: number,
): Promise<{ staged: readonly StagedDataFile[]; replaced: readonly DataFile[] }> {
  const { from, metadata } = plan;
  const outdated = outdatedNames(plan);
  if (outdated.length === 0) {
    await phase('search', () => checkValues(job, plan, snapshot));
    return { staged: [], replaced: [] };
  }

  const replaced = from.format.name === 'parquet' ? await filesWith(job, snapshot, outdated) : snapshot.files;
  checkMayRewrite(job.ref, snapshot, from, replaced);
  const settings = { from, renamed: plan.renamed, transform: transformOf(plan), task };
  return { staged: await rewriteFiles(job, snapshot, metadata, replaced, limits, settings), replaced };
}

/** The names that make a file wrong for the new schema if it has one of them. */
function outdatedNames(plan: AlterPlan): string[] {
  const { renamed, dropped, isMapped } = plan;
  const { format } = plan.from;
  const retyped = conversionsOf(plan).filter(({ from, to }) => !keepsText(format, from.type, to.type));
  const hasNames = !isMapped && format.csv.header !== false;
  return [
    ...retyped.map(({ from }) => from.physicalName ?? from.name),
    ...(isMapped ? [] : dropped),
    ...(hasNames ? [...renamed].flat() : []),
  ];
}

function conversionsOf({ from, metadata, converted, renamed }: AlterPlan): Conversion[] {
  return Array.from(converted, (name) => ({
    from: findColumn(from.columns, name, 'types'),
    to: findColumn(metadata.columns, renamed.get(name) ?? name, 'types'),
  }));
}

/** Whether a text file spells every value that converts in a way that suits the new type too. */
function keepsText(format: FileFormat, from: DataType, to: DataType): boolean {
  if (format.name === 'parquet') return false;
  if (to.kind === 'string') return format.name === 'csv' && !format.csv.escapeFormulas;
  if (isInteger(from)) return isInteger(to) || ['float', 'double', 'decimal'].includes(to.kind);
  return from.kind === 'decimal' && to.kind === 'decimal' && to.scale >= from.scale;
}

/** A Parquet file from before a column was added needs no change. */
async function filesWith(
  job: Job,
  snapshot: Snapshot,
  names: readonly string[],
): Promise<readonly DataFile[]> {
  const { files } = snapshot;
  const { matchFields } = snapshot.matching;
  // Where columns are found by id, a file may have one under any name.
  if (matchFields === 'byId') return files;

  const asMatched = (name: string): string => (matchFields === 'inAnyCase' ? name.toLowerCase() : name);
  const wanted = new Set(names.map(asMatched));
  const hasName = await mapInParallel(files, FOOTERS_AT_ONCE, async (file) => {
    const columns = await parquetColumns(snapshot, [file], job.intent.signal);
    return columns.some(({ name }) => wanted.has(asMatched(name)));
  });
  return files.filter((_, at) => hasName[at]);
}

async function checkValues(job: Job, plan: AlterPlan, snapshot: Snapshot): Promise<void> {
  const conversions = conversionsOf(plan).filter(({ to }) => to.type.kind !== 'string');
  if (conversions.length === 0) return;

  const converters = conversions.map((conversion) => converterOf(conversion, false));
  const projection = { columns: conversions.map(({ from }) => from), signal: job.intent.signal };
  for await (const batch of new FileScan(snapshot, plan.from, [], projection).read(snapshot.files)) {
    for (const convert of converters) convert(batch);
  }
}

/** Makes batches of the new columns from those of the old, both as `rewriteFiles` copies them. */
function transformOf(plan: AlterPlan): (batch: Batch) => Batch {
  const { from, metadata, renamed, dropped, converted } = plan;
  const copied = asCopied(metadata);
  const isText = copied !== metadata;
  const kept = from.columns.filter(({ name }) => !dropped.has(name));
  const sources = new Map(kept.map((field) => [renamed.get(field.name) ?? field.name, field]));

  const makers = metadata.columns.map((to, at): ((batch: Batch) => Column) => {
    const source = sources.get(to.name);
    if (!source) return ({ length }) => new Column(copied.columns[at].type, length);

    const isCopied = isText
      ? !converted.has(source.name) || to.type.kind === 'string'
      : sameType(source.type, to.type);
    return isCopied ? (batch) => columnOf(batch, source.name) : converterOf({ from: source, to }, isText);
  });
  return (batch) => reshape(batch, { schema: copied.columns, columns: makers.map((make) => make(batch)) });
}

/** With `isText`, both columns hold the text of CSV fields. */
function converterOf({ from, to }: Conversion, isText: boolean): (batch: Batch) => Column {
  const cast = isText ? textCast(from.type, to.type) : exactCast(from.type, to.type);

  return (batch) => {
    const source = columnOf(batch, from.name);
    const column = new Column(isText ? STRING : to.type, batch.length);
    for (let row = 0; row < batch.length; row++) {
      const datum = cast(source.get(row));
      if (datum === undefined) throw doesNotConvert({ from, to }, batch, row);
      column.set(row, datum);
    }
    return column;
  };
}

/** Another tool's number may have more digits than the `double` that was inferred for it, so its text is converted. */
function textCast(from: DataType, to: DataType): Cast {
  const isNumberText = from.kind === 'double';
  const cast = exactCast(isNumberText ? STRING : from, to);
  return (text) => {
    if (text === null) return null;
    const old = isNumberText ? text : fromText(from, text as string);
    const datum = old === undefined ? undefined : cast(old);
    return datum === undefined || datum === null ? datum : toText(to, datum);
  };
}

function doesNotConvert({ from, to }: Conversion, batch: Batch, row: number): Error {
  const column = columnOf(batch, from.name);
  const value = toValue(column.type, column.get(row));
  const reason = [
    `${quoteValue(value)} in column ${quote(from.name)} does not convert exactly to ${typeName(to.type)}.`,
    whyNot(to.type, value),
    'Nothing was changed. Choose a type that holds it, or correct the row first.',
  ];
  return rowError(
    { code: 'SCHEMA_MISMATCH', column: from.name, reason: reason.filter(Boolean).join(' ') },
    batch.positionOf(row),
  );
}

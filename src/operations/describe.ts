// `describe`: a table's size and health, from its metadata alone.

import { notFound } from '../files/open-file.ts';
import type { DataFile } from '../files/scan-plan.ts';
import { formatByName } from '../formats/extensions.ts';
import type { FormatName } from '../formats/options.ts';
import { scanPlan } from '../scan/run-plan.ts';
import { restartIfChanged } from '../table/commit/retry.ts';
import { HOUR } from '../table/commit/store.ts';
import type { HistoryEntry } from '../table/history.ts';
import { offsetsAsValues } from '../table/markers.ts';
import { openTable, type TableRef } from '../table/open.ts';
import { NO_COLUMNS, type Snapshot, type TableState } from '../table/snapshot.ts';
import { planCompaction } from './compaction-plan.ts';
import { limitsOf } from './request.ts';

/** What `describe` found. */
export interface Description {
  /** How the dataset is stored. It is absent for a plain folder that has no files yet. */
  format?: 'delta' | FormatName;
  /** The version that the counts are of. */
  version: number;
  /** It is absent for CSV and JSON files, whose rows can be counted only by reading them. */
  rows?: number;
  /** How many data files the version has. */
  files: number;
  /** How many of them `compact` would rewrite. */
  smallFiles: number;
  /** The size of all of them. */
  bytes: number;
  /** The columns by which jobs sort the rows that they write, if there are any. */
  sortBy?: readonly string[];
  /** A Delta table's properties. */
  properties: Record<string, string>;
  /** The last committed offset of each stream. */
  offsets: Record<string, number | bigint>;
  /** What would help, in sentences that name the call. It is empty for a healthy dataset. */
  advice: string[];
}

/** Fewer files than this slow no reader noticeably. */
const MANY_SMALL_FILES = 10;

/** A running job writes to the store about every 30 seconds, unless it waits for its source. */
const LONG_SILENCE = HOUR;

export function describe(ref: TableRef): Promise<Description> {
  return restartIfChanged(undefined, async () => {
    const table = await openTable(ref);
    const snapshot = await table.snapshot();
    if (!snapshot.exists) throw notFound(table.location);

    const { version, files, metadata } = snapshot;
    const format = metadata?.format.name ?? ref.spec.format ?? (files[0] && formatByName(files[0].path));
    const layout = metadata ?? { ...NO_COLUMNS, partitions: snapshot.partitions };
    const plan = planCompaction(ref.spec, snapshot, layout, files, limitsOf({}));
    const { properties, advice } = await table.inspect();
    const smallFiles = plan.groups.flat().length;

    return {
      format: table.protocol === 'delta' ? 'delta' : format,
      version,
      rows: format === 'parquet' || files.length === 0 ? await countRows(snapshot) : undefined,
      files: files.length,
      smallFiles,
      bytes: files.reduce((sum, { size }) => sum + size, 0),
      ...(metadata?.sortBy && { sortBy: metadata.sortBy }),
      properties,
      offsets: await offsetsOf(await table.state()),
      advice: [
        ...adviceOnFiles(snapshot, plan.groups.flat()),
        ...plan.warnings,
        ...(await table.history()).flatMap(adviceOnJob),
        ...advice,
      ],
    };
  });
}

export async function offsetsOf({ markers }: TableState): Promise<Record<string, number | bigint>> {
  return offsetsAsValues(await markers.all('stream'));
}

/** It reads the footer of each file whose rows the table has not recorded. */
async function countRows(snapshot: Snapshot): Promise<number> {
  const { batches } = await scanPlan(snapshot, { countOnly: true }, {});
  let rows = 0;
  for await (const batch of batches) rows += batch.length;
  return rows;
}

function adviceOnFiles(snapshot: Snapshot, rewritten: readonly DataFile[]): string[] {
  const advice: string[] = [];
  const deleted = rewritten.reduce((sum, file) => sum + (snapshot.taskFor(file).deletedRows?.count ?? 0), 0);
  if (rewritten.length >= MANY_SMALL_FILES)
    advice.push(`${rewritten.length} small files slow reads. Call maintain() or compact() to merge them.`);
  if (deleted > 0)
    advice.push(`Reads skip ${deleted} deleted rows. Call maintain() or compact() to rewrite their files.`);
  return advice;
}

function adviceOnJob({ job, phase, lastActive }: HistoryEntry): string[] {
  if (!lastActive || Date.now() - lastActive.getTime() < LONG_SILENCE) return [];
  const remedy =
    phase === 'publishing'
      ? 'Call maintain() or repair() to roll it back.'
      : "If it is dead, repair({ olderThan: '1h' }) deletes its temp files, as maintain() does after 7 days.";
  return [`Job ${job} has written nothing since ${lastActive.toISOString()}. ${remedy}`];
}

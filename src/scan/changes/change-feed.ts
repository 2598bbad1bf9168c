// The rows of `changes()`: a table's columns, and then Delta's three that describe the change.

import { type Batch, constantColumns, reshape } from '../../batch/batch.ts';
import type { Scan, ScanRequest } from '../../batch/source.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { type Where, whereEntries } from '../../filter/where.ts';
import { LONG, type Schema, TIMESTAMP } from '../../schema/types.ts';
import type { ChangeRange, RangeQuery } from '../../table/changes.ts';
import { openTable, type TableRef } from '../../table/open.ts';
import { DEFAULT_MAX_MEMORY } from '../../writer/memory.ts';
import { bindQuery, namesIn, type Query } from '../query.ts';
import { sourceOf, type TableSource } from '../source.ts';
import { CHANGE_TYPE, ChangeScan, sizeOfCommits } from './change-scan.ts';
import { readableColumns } from './schema-changes.ts';

export interface FeedQuery extends Pick<RangeQuery, 'after' | 'until'>, Pick<Query, 'where' | 'columns'> {}

const FEED_COLUMNS: Schema = [
  CHANGE_TYPE,
  { name: '_commit_version', type: LONG },
  { name: '_commit_timestamp', type: TIMESTAMP },
];

/** Comparing rows gets only half of the default budget, because a write that takes the changes needs memory too. */
const COMPARING = { maxMemory: DEFAULT_MAX_MEMORY / 2, sharesMemory: true };

const FEED_NAMES = FEED_COLUMNS.map(({ name }) => name);

/** Each scan reads the log afresh, so a range with no `until` grows with the table. */
export function changeFeed(ref: TableRef, { after, until, where = {}, columns }: FeedQuery): TableSource {
  const conditions = whereEntries(where, 'where');
  const onTable = Object.fromEntries(conditions.filter(([name]) => !FEED_NAMES.includes(name))) as Where;
  const onFeed = Object.fromEntries(conditions.filter(([name]) => FEED_NAMES.includes(name))) as Where;

  async function readRange(signal?: AbortSignal): Promise<ChangeRange> {
    return (await openTable(ref)).changes({ after, until, where: onTable, signal });
  }

  async function scan(query: Query, { signal }: ScanRequest): Promise<Scan> {
    const range = await readRange(signal);
    checkNames(range);

    const ownNames = query.columns?.filter((name) => !FEED_NAMES.includes(name));
    const own = { where: onTable, columns: ownNames, countOnly: query.countOnly };
    const asked = ownNames?.length === 0 ? { where: onTable, countOnly: true } : own;
    const changes = new ChangeScan(range, readableColumns(range, namesIn(asked)), asked, COMPARING, signal);
    const whole = [...changes.schema, ...FEED_COLUMNS];

    async function* batches(): AsyncIterable<Batch> {
      const times = await range.commitTimes();
      for await (const batch of changes.read(range.commits)) {
        const { type, version, length } = batch;
        const values = [type, BigInt(version), BigInt(times.get(version) as number) * 1000n];
        const columns = [...batch.columns, ...constantColumns(FEED_COLUMNS, values)(length)];
        yield reshape(batch, { schema: whole, columns });
      }
    }

    const result = { ...query, where: onFeed, columns: query.countOnly ? undefined : query.columns };
    const { schema, run } = bindQuery(result, whole, []);
    return { schema, batches: run(batches()) };
  }

  return sourceOf(ref, { columns: withFeedNames(columns) }, scan, async () =>
    sizeOfCommits((await readRange()).commits),
  );
}

/** The three columns come last, unless `columns` gives them a place. An empty list is left as it is, and refused later. */
function withFeedNames(columns: Query['columns']): Query['columns'] {
  return columns?.length ? [...columns, ...FEED_NAMES.filter((name) => !columns.includes(name))] : columns;
}

function checkNames({ root, columns }: ChangeRange): void {
  const clash = columns.find(({ name }) => FEED_NAMES.includes(name.toLowerCase()));
  if (!clash) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `${root.url} has a column ${quote(clash.name)} of its own, and changes() adds one of that name. Use alter to ` +
      "rename the table's.",
    { column: clash.name },
  );
}

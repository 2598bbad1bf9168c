import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { type Dataset, dataset } from '../api/dataset.ts';
import type { Storage } from '../core/storage.ts';

export interface Row {
  id: number;
  city: string;
  note: string;
}

export type Format = 'delta' | 'parquet';

/** Partition values that a folder's name has to escape, beside one that it need not. */
const CITIES = ['Oslo', 'São Paulo', 'a/b: 50%'];

export function openTable(storage: Storage, path: string, format: Format): Dataset<Row> {
  const schema = { id: 'long', city: 'string', note: 'string' };
  return dataset<Row>(path, { storage, format, schema, partitionBy: 'city' });
}

/** `count` rows whose ids start at `firstId`, spread over a few partitions. */
export function newRows(firstId: number, count: number, note = 'new'): Row[] {
  return Array.from({ length: count }, (_, index) => {
    const id = firstId + index;
    return { id, city: CITIES[id % CITIES.length], note };
  });
}

/** Fails unless the table has each of these rows once, and no other. The message has counts, since rows may be long. */
export async function assertRows(table: Dataset<Row>, expected: readonly Row[]): Promise<void> {
  const rows = await table.read().collect();
  const found = new Map(rows.map((row) => [row.id, row]));
  const lost = expected.filter(({ id }) => !found.has(id)).length;
  const faults = Object.entries({
    lost,
    doubled: rows.length - found.size,
    unexpected: found.size - (expected.length - lost),
    wrong: expected.filter((row) => found.has(row.id) && !isDeepStrictEqual(found.get(row.id), row)).length,
  }).filter(([, count]) => count > 0);

  const summary = faults.map(([fault, count]) => `${count} ${fault}`).join(', ');
  assert.ok(faults.length === 0, `Rows at fault: ${summary}. The table should have ${expected.length}.`);
}

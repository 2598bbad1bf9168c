// The life of a Delta table and of a plain folder: every kind of job in turn, each judged by the rows that it leaves.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { PART_SIZE } from '../../adapters/remote/multipart.ts';
import type { Dataset } from '../api/dataset.ts';
import { listAll } from '../core/location.ts';
import type { Storage } from '../core/storage.ts';
import { MIB } from '../core/units.ts';
import { type Check, type Site, Skipped } from './check.ts';
import { assertRows, type Format, newRows, openTable, type Row } from './rows.ts';

interface Life {
  readonly table: Dataset<Row>;
  /** What the table holds before the step. */
  readonly rows: readonly Row[];
  /** What it held at each earlier version that a step ended with. */
  readonly versions: ReadonlyMap<number, readonly Row[]>;
  /** Whether the path of one of the table's files matches. */
  hasFile(pattern: RegExp): Promise<boolean>;
}

/** Each step changes the table, and returns the rows that it should then hold. */
type Steps = Record<string, (life: Life) => Promise<readonly Row[]>>;

const SHARED_STEPS: Steps = {
  async create({ table }) {
    const first = newRows(0, 30);
    await table.write(first);
    return first;
  },

  async 'append, once for a repeated key'({ table, rows }) {
    const added = newRows(30, 30);
    for (let run = 0; run < 2; run++) await table.write(added, { mode: 'append', idempotencyKey: 'once' });
    return [...rows, ...added];
  },

  async 'append a file of several upload parts'({ table, rows }) {
    // Random text cannot be compressed below the size of its bytes.
    const added = newRows(1000, PART_SIZE / MIB + 1).map(({ id }) => ({
      id,
      city: 'Large',
      note: randomBytes(MIB).toString('base64'),
    }));
    const { files } = await table.write(added, { mode: 'append' });
    assert.ok(files[0].bytes > PART_SIZE, 'The file fits in one part.');
    return [...rows, ...added];
  },

  async 'overwrite a partition'({ table, rows }) {
    const row = { id: 2000, city: 'Large', note: 'small' };
    await table.write([row], { replaceWhere: { city: row.city } });
    return [...rows.filter(({ city }) => city !== row.city), row];
  },

  upsert: (life) => upsert(life, newRows(55, 10, 'upserted')),

  async update({ table, rows }) {
    await table.update({ id: 7 }, { city: 'Moved' });
    return rows.map((row) => (row.id === 7 ? { ...row, city: 'Moved' } : row));
  },

  async delete({ table, rows }) {
    await table.delete({ id: { lt: 5 } });
    return rows.filter(({ id }) => id >= 5);
  },

  async compact({ table, rows }) {
    const added = newRows(100, 30);
    await table.write(added, { mode: 'append' });
    const { files, replaced } = await table.compact();
    assert.ok(files.length < replaced.length, 'No files were merged.');
    return [...rows, ...added];
  },
};

const DELTA_STEPS: Steps = {
  async 'upsert with deletion vectors'(life) {
    await life.table.alter({ properties: { 'delta.enableDeletionVectors': 'true' } });
    const rows = await upsert(life, newRows(10, 4, 'upserted again'));
    assert.ok(await life.hasFile(/deletion_vector_/), 'No deletion vector was written.');
    return rows;
  },

  async checkpoint({ table, rows, hasFile }) {
    const added = newRows(200, 3);
    await table.alter({ properties: { 'delta.checkpointInterval': '1' } });
    const { version } = await table.write(added, { mode: 'append' });
    assert.ok(await hasFile(new RegExp(`0${version}\\.checkpoint\\.`)), 'No checkpoint was written.');
    return [...rows, ...added];
  },

  async 'restore the second version'({ table, versions }) {
    const [version, rows] = [...versions][1];
    await table.restore(version);
    return rows;
  },

  async vacuum({ table, rows, hasFile }) {
    await table.vacuum({ olderThan: 0, force: true });
    assert.ok(!(await hasFile(/city=Large\//)), 'A file that the table no longer needs is still there.');
    return rows;
  },
};

export function deltaLife(site: Site): Check[] {
  return checksOf({ ...SHARED_STEPS, ...DELTA_STEPS }, 'delta', site);
}

export function plainLife(site: Site): Check[] {
  return checksOf(SHARED_STEPS, 'parquet', site);
}

function checksOf(steps: Steps, format: Format, { connections: [writer, reader] }: Site): Check[] {
  const path = `life-${format}`;
  const table = openTable(writer, path, format);
  const versions = new Map<number, readonly Row[]>();
  let rows: readonly Row[] = [];
  let passed = 0;

  return Object.entries(steps).map(([name, step], index) => ({
    name,
    async run() {
      if (passed < index) throw new Skipped('An earlier step failed.');
      rows = await step({ table, rows, versions, hasFile: (pattern) => hasFile(reader, path, pattern) });
      // A new dataset has nothing cached, so it reads only what the store holds.
      await assertRows(openTable(reader, path, format), rows);
      versions.set(await table.version(), rows);
      passed++;
    },
  }));
}

async function upsert({ table, rows }: Life, changed: readonly Row[]): Promise<Row[]> {
  await table.write(changed, { mode: 'upsert', key: 'id' });
  return [...rows.filter((row) => !changed.some(({ id }) => id === row.id)), ...changed];
}

async function hasFile(storage: Storage, path: string, pattern: RegExp): Promise<boolean> {
  const entries = await listAll({ storage, path, url: path }, { recursive: true });
  return entries.some((entry) => !entry.isFolder && pattern.test(entry.path));
}

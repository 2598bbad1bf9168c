// One row of a large file with random keys, which no minimum or maximum can find.

import assert from 'node:assert/strict';
import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { dataset } from '../src/index.ts';
import { events } from './events.mjs';
import { withKey } from './keyed-events.mjs';
import { besideBench, measure, median } from './measure.ts';

const ROWS = 2_000_000;
const ID = ROWS / 2;

const ROW = { ...withKey({ ...events(1).next().value, id: ID }), note: 'changed' };

interface Run {
  readonly cpuSeconds: number;
  readonly ids: readonly number[];
}

async function oneRow(engine: string, settings: object): Promise<Run> {
  const argument = JSON.stringify({ engine, key: ROW.key, ...settings });
  return JSON.parse((await measure([besideBench('programs/one-row.mjs'), argument])).stdout);
}

async function medianCpu(repeats: number, run: () => Promise<Run>): Promise<number> {
  const seconds: number[] = [];
  for (let repeat = 0; repeat < repeats; repeat++) seconds.push((await run()).cpuSeconds);
  return median(seconds);
}

/** Each figure is the CPU time of a whole process. */
export async function measureOneRow(repeats: number, scratch: string): Promise<string> {
  const table = join(scratch, 'one-row');
  const copy = join(scratch, 'one-row-copy');
  await oneRow('lakesink', { action: 'create', url: table, rows: ROWS });

  async function lookUp(engine: string): Promise<Run> {
    const run = await oneRow(engine, { action: 'lookup', url: table });
    assert.deepEqual(run.ids, [ID]);
    return run;
  }

  async function upsert(hasVectors: boolean): Promise<Run> {
    await rm(copy, { recursive: true, force: true });
    await cp(table, copy, { recursive: true });
    const changed = dataset(copy);
    if (hasVectors) await changed.alter({ properties: { 'delta.enableDeletionVectors': 'true' } });
    const run = await oneRow('lakesink', { action: 'upsert', url: copy, rows: [ROW] });
    assert.deepEqual(await changed.read({ where: { id: ID } }).collect(), [ROW]);
    assert.equal(await changed.read().count(), ROWS);
    return run;
  }

  const ours = await medianCpu(repeats, () => lookUp('lakesink'));
  const theirs = await medianCpu(repeats, () => lookUp('duckdb'));
  const rewriting = await medianCpu(repeats, () => upsert(false));
  const marking = await medianCpu(repeats, () => upsert(true));
  return (
    `One row of ${ROWS.toLocaleString('en-US')}, in seconds of CPU: a lookup takes ${ours.toFixed(2)}, which is ` +
    `${(ours / theirs).toFixed(1)} times DuckDB's ${theirs.toFixed(2)}; an upsert takes ${rewriting.toFixed(2)}, ` +
    `or ${marking.toFixed(2)} with deletion vectors`
  );
}

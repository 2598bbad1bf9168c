// Cases in which much is going on at once: requests to a distant store, and jobs in one process.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MemoryStorage } from '../adapters/memory/storage.ts';
import { type Dataset, dataset } from '../src/index.ts';
import { slowStore } from '../test/support/slow-store.ts';
import { checkOutput } from './check.ts';
import { besideBench, measure } from './measure.ts';
import type { Case } from './throughput.ts';

const REQUEST_MS = 30;
const FILES = 100;
/** This many rows make a Parquet file of 1.2 MB. */
const ROWS_IN_FILE = 29_000;
const PARTITIONS = 200;
const ROWS_IN_PARTITION = 100;
const WRITES = 12;

function* randomRows(count: number, partitions = 1): Generator<object> {
  for (let id = 0; id < count; id++) yield { id, part: id % partitions, token: crypto.randomUUID() };
}

/**
 * A round takes real time, and then lasts until the main thread is idle. If it ended as soon as no callback was due, work
 * that waits for another thread would split one round of requests into many.
 */
async function untilAnswered(): Promise<void> {
  await sleep(REQUEST_MS);
  for (;;) {
    const before = performance.eventLoopUtilization();
    await sleep(2);
    if (performance.eventLoopUtilization(before).utilization < 0.5) return;
  }
}

async function atADistance(store: MemoryStorage, work: (events: Dataset) => Promise<void>): Promise<string> {
  const { storage, traffic } = slowStore(store, untilAnswered);
  await work(dataset('events', { storage }));
  return `${traffic.rounds} requests in a row`;
}

export async function measureDistantReads(): Promise<string> {
  const storage = new MemoryStorage();
  const rows = FILES * ROWS_IN_FILE;
  const { files, bytes } = await dataset('events', { storage }).write(randomRows(rows), {
    maxRecordsPerFile: ROWS_IN_FILE,
  });

  const counting = await atADistance(storage, async (events) =>
    assert.equal(await events.read().count(), rows),
  );
  const reading = await atADistance(storage, async (events) => {
    let sum = 0;
    for await (const { id } of events.read()) sum += Number(id);
    assert.equal(sum, (rows * (rows - 1)) / 2);
  });
  const input = `${files.length} files of ${(bytes / files.length / 1e6).toFixed(1)} MB`;
  return `On a distant store, ${input}: count() waits for ${counting}; a full read for ${reading}`;
}

export async function measureDistantCompaction(): Promise<string> {
  const storage = new MemoryStorage();
  const near = dataset('events', { storage, partitionBy: ['part'] });
  const rows = PARTITIONS * ROWS_IN_PARTITION;
  await near.write(randomRows(rows, PARTITIONS));
  await near.write(randomRows(rows, PARTITIONS), { mode: 'append' });

  const compacting = await atADistance(storage, async (events) => {
    assert.equal((await events.compact()).files.length, PARTITIONS);
  });
  assert.equal(await near.read().count(), 2 * rows);
  return `On a distant store, compacting ${PARTITIONS} partitions of two files waits for ${compacting}`;
}

/** As on S3, the store writes a small data file in one request. */
export async function measureDistantAppend(): Promise<string> {
  const memory = new MemoryStorage();
  const putDataFile = async (path: string, bytes: Uint8Array): Promise<void> =>
    void (await memory.put(path, bytes));
  const { storage, traffic } = slowStore(Object.assign(memory, { putDataFile }), untilAnswered);
  const events = dataset('events', { storage, format: 'delta' });

  let before = 0;
  for (let commit = 0; commit < 3; commit++) {
    before = traffic.rounds;
    await events.write(randomRows(1), { mode: 'append' });
  }
  return `On a distant store, a warm one-row append to Delta waits for ${traffic.rounds - before} requests in a row`;
}

export function writingAtOnce(): Case {
  const workload = { rows: 400_000, days: 30 };
  const foldersIn = (folder: string): string[] =>
    Array.from({ length: WRITES }, (_, index) => join(folder, String(index)));

  return {
    title: 'Twelve writes of 400,000 rows at once',
    engines: ['lakesink'],
    run: (_engine, folder) =>
      measure([
        besideBench('programs/at-once.mjs'),
        JSON.stringify({ urls: foldersIn(folder), ...workload }),
      ]),
    async check(folder) {
      const total = { files: 0, bytes: 0 };
      for (const each of foldersIn(folder)) {
        const { files, bytes } = await checkOutput(each, 'parquet', workload);
        total.files += files;
        total.bytes += bytes;
      }
      return total;
    },
  };
}

import assert from 'node:assert/strict';
import { finished } from 'node:stream/promises';
import { MemoryStorage } from '../adapters/memory/storage.ts';
import { dataset } from '../src/index.ts';
import { interceptedStore } from '../test/support/intercepted-store.ts';

const ROWS_PER_COMMIT = 50;
const [EARLY, LATE] = [200, 2000];

/** The cost rises and falls with each compaction and checkpoint, so it is a mean over this many commits. */
const WINDOW = 100;

/** Counts the requests of an upserting sink with random keys, upkeep included, early and late in its table's life. */
export async function reportSinkRequests(target: string, format: 'parquet' | 'delta'): Promise<string> {
  let requests = 0;
  const storage = interceptedStore(new MemoryStorage(), (effect) => {
    requests++;
    return effect();
  });
  const events = dataset('events', { storage, format });
  const sink = events.sink({ mode: 'upsert', key: 'id', missingColumns: 'null' });

  const requestsBefore: number[] = [];
  for (let commit = 0; commit <= LATE + WINDOW; commit++) {
    requestsBefore.push(requests);
    sink.write(Array.from({ length: ROWS_PER_COMMIT }, () => ({ id: crypto.randomUUID(), commit })));
    await sink.flush();
  }
  await finished(sink.end());
  assert.equal(await events.read().count(), requestsBefore.length * ROWS_PER_COMMIT);

  const [early, late] = [EARLY, LATE].map(
    (first) => (requestsBefore[first + WINDOW] - requestsBefore[first]) / WINDOW,
  );
  return (
    `Requests for a sink's upsert of ${ROWS_PER_COMMIT} rows to ${target}: ${early.toFixed(1)} after ${EARLY} commits, ` +
    `${late.toFixed(1)} after ${LATE}, which is ${(late / early).toFixed(2)} times as many`
  );
}

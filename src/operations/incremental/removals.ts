// What becomes of the rows that the source has removed, once they have passed through the frame's steps.

import { type Batch, takeRows } from '../../batch/batch.ts';
import { changesOf } from '../../batch/origins.ts';
import type { BatchSource } from '../../batch/source.ts';
import { LakesinkError } from '../../core/error.ts';
import type { WriteRequest } from '../request.ts';
import { DELETES, type Incremental } from './options.ts';
import { howToStartAfresh } from './start-afresh.ts';

const CHOICE = { option: 'incremental.deletes', values: DELETES };

/**
 * The rows that the job takes. Only an upsert takes removals, since only it can judge them by key. `restores` are the
 * versions of the source that a restore made.
 */
export function withoutUnwantedRemovals(
  source: BatchSource,
  restores: ReadonlySet<number>,
  { deletes }: Incremental,
  request: WriteRequest,
): BatchSource {
  const { upsert } = request;
  if (upsert && deletes !== 'skip') return source;

  /** An append must not add a row whose earlier form it has kept. */
  function checkIsNew(version: number, removedAt: number | undefined): void {
    if (version === removedAt) throw wouldRepeat(version, 'changed rows', request);
    if (deletes === 'skip' && restores.has(version)) throw wouldRepeat(version, 'restored rows', request);
  }

  async function* additions(batches: AsyncIterable<Batch>): AsyncIterable<Batch> {
    let removedAt: number | undefined;
    for await (const batch of batches) {
      const kept: number[] = [];
      for (const [row, change] of changesOf(batch).entries()) {
        if (change?.isRemoval) {
          if (deletes !== 'skip') throw removedRows(change.version, 'rows');
          removedAt = change.version;
        } else {
          if (!upsert && change) checkIsNew(change.version, removedAt);
          kept.push(row);
        }
      }
      yield takeRows(batch, kept);
    }
  }

  return {
    async scan(wanted) {
      const scan = await source.scan(wanted);
      return { ...scan, batches: additions(scan.batches) };
    },
    close: () => source.close(),
  };
}

/** `what` names the rows. */
export function removedRows(version: number, what: string): LakesinkError {
  return new LakesinkError(
    'INVALID_DATA',
    `Version ${version} of the source removed or changed ${what}, and this job would keep the old values. Nothing was ` +
      "written. In incremental, set deletes to 'apply' to have an upsert remove such rows too, or to 'skip' to take " +
      'only added rows.',
    { option: CHOICE.option, suggestions: [CHOICE] },
  );
}

function wouldRepeat(version: number, what: string, request: WriteRequest): LakesinkError {
  return new LakesinkError(
    'INVALID_DATA',
    `Version ${version} of the source ${what}, and an append would put them beside those that it copied earlier. Nothing was ` +
      `written. Set mode to 'upsert', and give key. ${howToStartAfresh(request)}`,
    { option: 'mode', suggestions: [{ option: 'mode', values: ['upsert', 'overwrite'] }] },
  );
}

/** `key` shows the values. `version` is absent in a first run. */
export function repeatedKey(version: number | undefined, key: string): LakesinkError {
  return new LakesinkError(
    'INVALID_DATA',
    `The key ${key} has more than one row${version === undefined ? '' : ` at version ${version} of the source`}, and ` +
      "deletes: 'apply' needs a key that is unique there and that no other job writes. Nothing was written. Correct " +
      'the source, or choose another key.',
    { option: 'key', suggestions: [{ option: 'key' }] },
  );
}

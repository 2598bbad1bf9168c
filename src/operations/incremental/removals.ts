// What becomes of the rows that the source has removed, once they have passed through the frame's steps.

import { type Batch, type RowChange, takeRows } from '../../batch/batch.ts';
import { changesOf } from '../../batch/origins.ts';
import type { BatchSource } from '../../batch/source.ts';
import { LakesinkError } from '../../core/error.ts';
import type { Increment } from '../../scan/changes/increment.ts';
import type { WriteRequest } from '../request.ts';
import { DELETES, type Incremental } from './options.ts';
import { howToStartAfresh } from './start-afresh.ts';

const CHOICE = { option: 'incremental.deletes', values: DELETES };

/** The rows that the job takes. Only an upsert takes removals, since only it can judge them by key. */
export function withoutUnwantedRemovals(
  source: BatchSource,
  { restores, addsRows }: Increment,
  { deletes }: Incremental,
  request: WriteRequest,
): BatchSource {
  const { upsert, job } = request;
  if (upsert && deletes !== 'skip') return source;

  /**
   * An append must not add a row whose earlier form it has kept. If an update took a row out of the filter, one that
   * brings it back would look like an insert, so any row that the same commit adds makes a removal count as a change.
   */
  async function checkAppend({ version, isRemoval }: RowChange): Promise<void> {
    if (isRemoval && deletes !== 'skip') throw removedRows(version, 'rows');
    if (isRemoval && (await addsRows(version, job.signal)))
      throw wouldRepeat(version, 'changed rows', request);
    if (!isRemoval && deletes === 'skip' && restores.has(version))
      throw wouldRepeat(version, 'restored rows', request);
  }

  async function* additions(batches: AsyncIterable<Batch>): AsyncIterable<Batch> {
    let checked: RowChange | undefined;
    for await (const batch of batches) {
      const kept: number[] = [];
      for (const [row, change] of changesOf(batch).entries()) {
        const isChecked = change?.version === checked?.version && change?.isRemoval === checked?.isRemoval;
        if (!upsert && change && !isChecked) await checkAppend(change);
        checked = change;
        if (!change?.isRemoval) kept.push(row);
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
    `Version ${version} of the source ${what}, and an append could put them beside those that it copied earlier. Nothing was ` +
      `written. Set mode to 'upsert', and give key. ${howToStartAfresh(request)}`,
    { option: 'mode', suggestions: [{ option: 'mode', values: ['upsert', 'overwrite'] }] },
  );
}

/** `key` shows the values. `version` is absent in a first run. */
export function repeatedKey(version: number | undefined, key: string): LakesinkError {
  return new LakesinkError(
    'INVALID_DATA',
    `The key ${key} has more than one row${version === undefined ? '' : ` at version ${version} of the source`}, and ` +
      "deletes: 'apply' needs a unique key that no other job writes. To keep each key's latest row, set latestBy and " +
      'leave out deletes.',
    { option: 'key', suggestions: [{ option: 'latestBy' }] },
  );
}

// Turns a Hive folder into a Delta table, in place.
//
//     check every file ──▶ close the journal ──▶ list the committed files ──▶ copy odd paths ──▶ put version 0
//
// Once the journal is closed no Hive job can commit, so any process can do the remaining steps, any number of times.
// The copies have the journal's id in their names, and a listing of a closed folder hides them, so none counts twice.

import { bestEffort } from '../../core/async.ts';
import { LakesinkError } from '../../core/error.ts';
import type { Location } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { findRoot, refuseInsideDelta, refuseNesting } from '../../files/nesting.ts';
import { notFound } from '../../files/open-file.ts';
import { removeJobFolder } from '../commit/job-folder.ts';
import { restartIfChanged } from '../commit/retry.ts';
import { lastCheckpointHint, listLog, newestVersion } from '../delta/log/log-files.ts';
import type { CountedFile } from '../delta/write/add-files.ts';
import { checkFirstVersion, commitFirstVersion, removeUnfinishedLog } from '../delta/write/first-version.ts';
import { checkNotManaged } from '../delta/write/writable.ts';
import { requireFolder } from '../errors.ts';
import { takeSnapshot } from '../hive/hive-table.ts';
import { closed, type Head, isClosed, Journal, refuseIfClaimed } from '../hive/journal.ts';
import { Lease } from '../hive/lease.ts';
import { LeaseWaiter } from '../hive/lease-waiter.ts';
import { markersAt } from '../hive/markers.ts';
import { rollBack } from '../hive/plan.ts';
import {
  hasSameMetadata,
  metadataFromJson,
  metadataToJson,
  type TableMetadata,
} from '../metadata/metadata.ts';
import { refuseIfPattern, type TableRef } from '../open.ts';
import { holdsPlainFiles, type Snapshot } from '../snapshot.ts';
import type { ConvertOptions, ConvertResult } from '../upkeep.ts';
import { recordConverted } from './claim.ts';
import { checkIsParquet, checkMetadata, conversionWarnings, inspectFiles } from './convertible.ts';

/** Infers the metadata of a folder that only other tools wrote. */
export type Describe = (snapshot: Snapshot) => Promise<TableMetadata>;

/** The committed files of one version, all of which suit a Delta table. */
interface Survey {
  /** The metadata as the journal had it. */
  readonly stored: TableMetadata | undefined;
  readonly metadata: TableMetadata;
  readonly files: readonly CountedFile[];
}

export async function convertFolder(
  ref: TableRef,
  options: ConvertOptions,
  describe: Describe,
): Promise<ConvertResult> {
  refuseIfPattern(ref);
  const root = await ref.locate();
  const skipped: ConvertResult = { status: 'skipped', files: 0, rows: 0, warnings: [] };
  options.signal?.throwIfAborted();
  if (await hasFirstVersion(root)) return skipped;

  try {
    return (await convert(ref, root, options, describe)) ?? skipped;
  } catch (error) {
    // The listing fails if it meets the log that another call has made meanwhile.
    if (await hasFirstVersion(root).catch(() => false)) return skipped;
    throw error;
  }
}

async function hasFirstVersion(root: Location): Promise<boolean> {
  return (await lastCheckpointHint(root)) !== undefined || newestVersion(await listLog(root)) >= 0;
}

/** Gives nothing if another call put version 0 first. */
async function convert(
  ref: TableRef,
  root: Location,
  { userMetadata, dryRun, signal }: ConvertOptions,
  describe: Describe,
): Promise<ConvertResult | undefined> {
  await checkPlace(root, ref);

  let head = await new Journal(root).head();
  refuseIfClaimed(root, head);
  if (head.number === 0) await refuseNesting(root, signal);
  if (dryRun) return resultOf('dry-run', await check());

  let checked: Survey | undefined;
  while (!isClosed(head)) {
    checked = await check();
    head = await close(checked);
  }
  return finish(head, checked);

  /** The survey before the journal is closed. `finish` skips its further checks, so that a begun conversion can end. */
  async function check(): Promise<Survey> {
    const survey = await takeSurvey(signal);
    checkFirstVersion(root.url, survey.metadata);
    return survey;
  }

  function takeSurvey(signal: AbortSignal | undefined, earlier?: Survey): Promise<Survey> {
    return restartIfChanged(signal, async () => {
      const snapshot = await takeSnapshot(root, ref.spec, { signal });
      checkIsParquet(snapshot);
      const stored = snapshot.metadata;
      const found = holdsPlainFiles(snapshot) ? await describe(snapshot) : stored;
      if (!found?.columns.length) throw notFound(root, 'dataset with rows or columns');

      // The record that closes the journal keeps the settings, for a later call that has to finish the work.
      const metadata = { ...found, settings: found.settings ?? ref.spec.settings };
      checkMetadata(root, metadata);
      const known = earlier && hasSameMetadata(earlier.metadata, metadata) ? earlier.files : [];
      return { stored, metadata, files: await inspectFiles(snapshot, metadata, known, signal) };
    });
  }

  /**
   * Waits for the lease, settling any dead job, and writes the closing record in place of a job's first. Gives an open
   * head if a job has changed the metadata since the survey. Files that jobs have added under the same metadata suit it.
   */
  function close({ stored, metadata }: Survey): Promise<Head> {
    return Lease.run({ root, takeoverAfter: ref.takeoverAfter }, async (lease) => {
      const waiter = new LeaseWaiter(lease, signal);
      for (;;) {
        await waiter.waitWhile(() => true);
        const { head } = lease;
        if (isClosed(head) || !hasSameMetadata(metadataFromJson(head.definition), stored)) return head;

        signal?.throwIfAborted();
        await lease.advance(closed(head, metadataToJson(metadata)));
      }
    });
  }

  /** It takes no signal, since stopping now would leave the folder closed to every writer. */
  async function finish(head: Head, checked: Survey | undefined): Promise<ConvertResult | undefined> {
    try {
      await removeUnfinishedLog(root);
      const survey = await takeSurvey(undefined, checked);
      const table = { ...survey, markers: markersAt({ ...ref, root }, head) };
      if (!(await commitFirstVersion(root, table, head.dataset, userMetadata))) return undefined;
      await bestEffort(recordConverted(root, head));

      // A stalled job may have published files after its rollback, and no Hive job will come to remove them.
      // `vacuum` deletes any that this misses.
      for (const { job } of head.aborted)
        await bestEffort(rollBack({ root }, job).then(() => removeJobFolder({ root }, job)));
      return resultOf('committed', survey);
    } catch (error) {
      if (!(error instanceof LakesinkError)) throw error;
      throw new LakesinkError(
        error.code,
        `${root.url} takes no writes until convertToDelta is called again and finishes. The cause: ${error.message}`,
        { ...error.details, retryable: error.retryable, cause: error },
      );
    }
  }
}

async function checkPlace(root: Location, { spec }: TableRef): Promise<void> {
  checkNotManaged(root);
  await requireFolder(root);
  await refuseInsideDelta([root]);
  if (spec.bucketBy)
    throw invalidOption('A Delta table has no buckets. Leave bucketBy out.', { option: 'bucketBy' });

  const { path, url } = await findRoot(root);
  if (path !== root.path)
    throw invalidOption(`${root.url} is a partition folder of the dataset ${url}. Convert that dataset.`);
}

function resultOf(status: ConvertResult['status'], { metadata, files }: Survey): ConvertResult {
  const rows = files.reduce((sum, file) => sum + file.rows, 0);
  return { status, files: files.length, rows, warnings: conversionWarnings(metadata, files) };
}

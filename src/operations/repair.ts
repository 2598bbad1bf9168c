// `repair`: the table's own repair, and then forgetting old deletes, which takes a commit.

import { type DeleteSegment, DeleteStore, forgetAllMarker, manifestIdOf } from '../table/deletes.ts';
import type { Marker, Markers } from '../table/markers.ts';
import { openTable, type TableRef } from '../table/open.ts';
import type { RepairReport, RepairRequest } from '../table/upkeep.ts';
import { Job, NO_ROWS, type WriteResult } from './job.ts';

export async function repair(ref: TableRef, request: RepairRequest): Promise<RepairReport> {
  const { forgetDeletesOlderThan: age, signal } = request;
  const table = await openTable(ref);
  const report = await table.repair(request);

  const hasWork = age !== undefined && (await manifestIdOf((await table.state()).markers)) !== undefined;
  return { ...report, expiredDeletes: hasWork ? await forgetDeletes(ref, age, signal) : 0 };
}

/** Forgets the remembered deletes that are older than `age`, and gives their number. */
async function forgetDeletes(ref: TableRef, age: number, signal?: AbortSignal): Promise<number> {
  let forgotten = 0;

  async function attempt(job: Job): Promise<WriteResult> {
    const { version, metadata, markers } = await job.table.state();
    const store = new DeleteStore(job.transaction.root, job.table);
    const { marker, count } = await job.run(() =>
      age === 0 ? forgetAll(store, markers) : forgetUpTo(store, markers, Date.now() - age),
    );
    forgotten = count;

    if (!metadata || marker.next === marker.expected) return job.nothingToDo(version);
    const summary = { ...NO_ROWS, predicate: 'old remembered deletes' };
    return job.commit({ add: [], metadata, markers: [marker], summary });
  }

  await Job.changeRows(ref, { mode: 'delete', allowEmpty: true, signal }, attempt);
  return forgotten;
}

interface Forgetting {
  readonly marker: Marker;
  readonly count: number;
}

/** Forgetting every delete is the remedy for damaged files, so it must work even if they cannot be read and counted. */
async function forgetAll(store: DeleteStore, markers: Markers): Promise<Forgetting> {
  const { segments } = await store.read(markers).catch(() => ({ segments: [] }));
  const count = segments.reduce((sum, segment) => sum + segment.count, 0);
  return { marker: await forgetAllMarker(markers), count };
}

async function forgetUpTo(store: DeleteStore, markers: Markers, time: number): Promise<Forgetting> {
  const { segments } = await store.read(markers);
  const kept: DeleteSegment[] = [];
  let count = 0;
  for (const segment of segments) {
    const rest = await store.keepAfter(segment, time);
    count += segment.count - (rest?.count ?? 0);
    if (rest) kept.push(rest);
  }
  return { marker: count > 0 ? await store.writeManifest(kept) : store.unchangedMarker(), count };
}

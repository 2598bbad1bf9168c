import type { Location } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { refuseNesting } from '../../files/nesting.ts';
import { notFound } from '../../files/open-file.ts';
import { findSkipReason } from '../commit/commit.ts';
import { restartIfChanged } from '../commit/retry.ts';
import type { TableSpec } from '../metadata/metadata.ts';
import type { SnapshotQuery } from '../snapshot.ts';
import type { Table, TableCache } from '../table.ts';
import { versionAt } from './log/commit-times.ts';
import { DeltaLog, type LogState } from './log/log.ts';
import { readLogHead, versionOfState } from './log/table-head.ts';
import { readChangeRange } from './read/changes.ts';
import { readHistory } from './read/history.ts';
import { takeSnapshot } from './read/snapshot.ts';
import { inspect } from './upkeep/inspect.ts';
import { beginMaintenance } from './upkeep/maintenance.ts';
import { moveFiles } from './upkeep/move-files.ts';
import { repair } from './upkeep/repair.ts';
import { restore } from './upkeep/restore.ts';
import { vacuum } from './upkeep/vacuum.ts';
import { checkSameProperties, effectOfSettings } from './write/settings.ts';
import { deltaTransaction, type FolderClaim } from './write/transaction.ts';
import { checkNotManaged, checkWritable } from './write/writable.ts';

/** A folder whose `_delta_log` says which files are its rows. */
export function deltaTable(root: Location, spec: TableSpec, cache: TableCache, claim: FolderClaim): Table {
  const log = new DeltaLog(root, cache);
  return {
    protocol: 'delta',
    location: root,
    state: () => readLogHead(log),
    snapshot: (query = {}) =>
      restartIfChanged(query.signal, async () =>
        takeSnapshot(root, await stateAsOf(log, query), spec, query),
      ),
    changes: (query) => restartIfChanged(query.signal, () => readChangeRange(log, spec, query)),
    history: (limit) => restartIfChanged(undefined, () => readHistory(log, limit)),

    async begin(intent) {
      if (spec.bucketBy) {
        throw invalidOption(`${root.url} is a Delta table, and Delta has no buckets. Leave bucketBy out.`, {
          option: 'bucketBy',
        });
      }
      const { mode, signal } = intent;
      signal?.throwIfAborted();
      checkNotManaged(root);

      return restartIfChanged(signal, async () => {
        const head = await readLogHead(log, signal);
        const { state } = head;
        if (state) checkWritable(root.url, state, intent);
        if (mode !== 'alter') checkSameProperties(root.url, state, spec.settings);
        if (!state && mode !== 'compact') await refuseNesting(root, signal);

        const transaction = deltaTransaction(log, claim, intent, state);
        const skipped = await findSkipReason(root.url, intent, head);
        return { transaction, state: head, skipped };
      });
    },

    async resume(intent) {
      checkNotManaged(root);
      const state = await log.latest(intent.signal);
      // The job may have begun on a missing plain folder, whose version is 0.
      const base = intent.base?.tableId === '' ? versionOfState(undefined) : intent.base;
      return deltaTransaction(log, claim, { ...intent, base }, state);
    },

    async effectOf(settings, signal) {
      const state = await log.latest(signal);
      if (!state) throw notFound(root);
      return effectOfSettings(root.url, state, settings);
    },

    inspect: () => inspect(log),
    beginMaintenance: (request) => beginMaintenance(log, claim, request),
    repair: (options) => repair(log, options),
    moveFiles: (request) => moveFiles(log, request),
    vacuum: (options) => vacuum(log, options),
    restore: (asOf, options) => restore(log, asOf, options),
  };
}

async function stateAsOf(log: DeltaLog, { asOf, signal }: SnapshotQuery): Promise<LogState | undefined> {
  if (typeof asOf === 'number') return log.at(asOf, signal);

  const latest = await log.latest(signal);
  if (!latest || asOf === undefined) return latest;
  const version = await versionAt(log.root, latest, asOf, signal);
  return version === latest.version ? latest : log.at(version, signal);
}

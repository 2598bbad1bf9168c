// Row tracking gives each row an id: its file's `baseRowId`, plus its index in that file. A writer may carry the old id
// of a row that it updates or copies in a hidden column. We do not, so such a row gets a new id, and its commit says so.

import type { Action, TextMap } from '../log/actions.ts';
import { type Definition, writerFeatures } from '../log/features.ts';
import { parseStats } from '../log/file-stats.ts';
import type { LogState } from '../log/log.ts';
import { isEnabled } from '../log/properties.ts';

const ROW_TRACKING = 'delta.rowTracking';

/** The names of the hidden columns in which other writers keep a row's id and version. */
export function hiddenColumns({ metaData: { configuration } }: Definition): string[] {
  return [
    configuration['delta.rowTracking.materializedRowIdColumnName'] ?? [],
    configuration['delta.rowTracking.materializedRowCommitVersionColumnName'] ?? [],
  ].flat();
}

/** The `tags` of a commit's `commitInfo`. */
export function rowTrackingTags({ metaData }: Definition, rewritesRows = false): TextMap | undefined {
  if (!isEnabled(metaData, 'delta.enableRowTracking')) return undefined;
  return { 'delta.rowTracking.preserved': String(!rewritesRows) };
}

/** Every writer must assign row ids once a table's protocol lists row tracking. */
function tracksRows({ protocol, metaData }: Definition): boolean {
  return writerFeatures(protocol).has('rowTracking') && !isEnabled(metaData, 'delta.rowTrackingSuspended');
}

/** Numbers the rows of new files after the state's `rowIdHighWaterMark`, and raises that. */
export function withRowIds(state: LogState, actions: readonly Action[]): readonly Action[] {
  if (!tracksRows(state)) return actions;

  const { version, domains } = state;
  const before: number =
    JSON.parse(domains.get(ROW_TRACKING)?.configuration ?? '{}').rowIdHighWaterMark ?? -1;
  let rowIdHighWaterMark = before;

  const numbered = actions.map((action) => {
    const { add } = action;
    if (!add || add.baseRowId !== undefined) return action;
    // Only a restored file can lack a row count. It is from before row tracking, and stays as it was.
    const { numRecords } = parseStats(add);
    if (numRecords === undefined) return action;

    const baseRowId = rowIdHighWaterMark + 1;
    rowIdHighWaterMark += numRecords;
    return { add: { ...add, baseRowId, defaultRowCommitVersion: version + 1 } };
  });

  if (rowIdHighWaterMark === before) return numbered;
  const configuration = JSON.stringify({ rowIdHighWaterMark });
  return [...numbered, { domainMetadata: { domain: ROW_TRACKING, configuration, removed: false } }];
}

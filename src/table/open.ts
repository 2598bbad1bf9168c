import type { Location } from '../core/location.ts';
import type { Identity } from '../locate/locate.ts';
import { inCallOrder, untilLaneIsEmpty } from './call-order.ts';
import { HiveTable } from './hive/hive-table.ts';
import type { TableSpec } from './metadata.ts';
import type { Table, TableVersion } from './table.ts';

export { originOfFile } from './hive/inference.ts';

/** A table as the user named it. Making one does no I/O. */
export interface TableRef {
  /** As messages show it, with no secret. */
  readonly url: string;
  readonly spec: TableSpec;
  /** Milliseconds after which others may roll back a commit of ours that shows no progress. */
  readonly takeoverAfter: number;
  locate(): Promise<Location>;
  identify(): Identity;
}

const VERSION_LANE = 'version';

/** This is where a protocol is chosen. */
async function chooseProtocol(ref: TableRef): Promise<Table> {
  return new HiveTable(await ref.locate(), ref.spec, ref.takeoverAfter);
}

export async function openTable(ref: TableRef): Promise<Table> {
  await untilLaneIsEmpty(ref.identify(), VERSION_LANE);
  return chooseProtocol(ref);
}

/**
 * Reads the version at which a job begins. `writer()` returns before the store has answered, so `openTable` waits
 * for the answer: if a later read or commit of this process ran first, the job would seem to have begun after it.
 */
export function readBaseVersion(ref: TableRef, signal?: AbortSignal): Promise<TableVersion> {
  return inCallOrder(ref.identify(), VERSION_LANE, signal, async () => {
    const { version, tableId } = await (await chooseProtocol(ref)).state();
    return { version, tableId };
  });
}

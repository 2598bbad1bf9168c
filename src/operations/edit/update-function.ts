// An update holds its place in its table's call order while it awaits the user's function. If that awaited a later job
// in the same order, neither would ever end.

import { AsyncLocalStorage } from 'node:async_hooks';
import type { LakesinkError } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import type { Identity } from '../../locate/stores.ts';
import type { TableRef } from '../../table/open.ts';

interface Caller {
  readonly table: Identity;
}

/** The updates that have called the code that is running. A callback may outlive them. */
const callers = new AsyncLocalStorage<readonly Caller[]>();
const waiting = new Set<Caller>();

/** Runs `calls`, which awaits the function of an update of this table. */
export async function asUpdateFunction(ref: TableRef, calls: () => Promise<void>): Promise<void> {
  const caller = { table: ref.identify() };
  waiting.add(caller);
  try {
    await callers.run([...(callers.getStore() ?? []), caller], calls);
  } finally {
    waiting.delete(caller);
    // Before Node 24, every promise of the process is slower while the storage is enabled.
    if (waiting.size === 0) callers.disable();
  }
}

/** The error for a job that changes this table's rows, if the function of an update of the same table has begun it. */
export function refusalInUpdateFunction(ref: TableRef): LakesinkError | undefined {
  const { storage, name } = ref.identify();
  const waitsHere = (caller: Caller): boolean =>
    waiting.has(caller) && caller.table.storage === storage && caller.table.name === name;
  if (!callers.getStore()?.some(waitsHere)) return undefined;
  return invalidOption(
    `The function of an update of ${ref.url} began another job that changes its rows, and each would wait for the ` +
      'other. Collect those changes, and make them after the update.',
  );
}

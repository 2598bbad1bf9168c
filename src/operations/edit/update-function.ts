// An update holds its place in its table's queue while it awaits the user's function. If the function waited for a
// later job in that queue, neither would ever end. Two rules prevent that:
//
// - A job that the function itself begins on the same table is refused at once.
// - Any other wait cannot be seen from here, since it may pass through a sink, another table or a server. So the update
//   gives up its place when one call has taken too long. Later jobs are then rivals, like those of another process.

import { AsyncLocalStorage } from 'node:async_hooks';
import type { LakesinkError } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import type { Identity } from '../../locate/stores.ts';
import type { TableRef } from '../../table/open.ts';

/** How long one call of the function may hold up the table's other jobs, in milliseconds. */
const LONGEST_CALL = 10_000;

/** The updates whose functions led to the code that is running. A callback may outlive them. */
const callers = new AsyncLocalStorage<readonly FunctionCalls[]>();

/** The updates that are calling their functions now. */
const calling = new Set<FunctionCalls>();

/** Watches the calls that one update makes to its function. */
export class FunctionCalls {
  readonly table: Identity;
  readonly #leaveQueue: () => void;
  #timer: NodeJS.Timeout | undefined;

  constructor(ref: TableRef, leaveQueue: () => void) {
    this.table = ref.identify();
    this.#leaveQueue = leaveQueue;
  }

  /** Runs the step that makes the calls. */
  async during(step: () => Promise<void>): Promise<void> {
    calling.add(this);
    this.#timer = setTimeout(this.#leaveQueue, LONGEST_CALL);
    try {
      await callers.run([...(callers.getStore() ?? []), this], step);
    } finally {
      clearTimeout(this.#timer);
      calling.delete(this);
      // Before Node 24, every promise of the process is slower while the storage is enabled.
      if (calling.size === 0) callers.disable();
    }
  }

  /** Gives a function that does the same, and starts the time limit anew at each call. */
  timed<Row>(change: (row: Row) => unknown): (row: Row) => unknown {
    return (row) => {
      this.#timer?.refresh();
      return change(row);
    };
  }
}

/** The error for a job that changes this table's rows, if the function of an update of the same table has begun it. */
export function refusalInUpdateFunction(ref: TableRef): LakesinkError | undefined {
  const { storage, name } = ref.identify();
  const isOfThisTable = (caller: FunctionCalls): boolean =>
    calling.has(caller) && caller.table.storage === storage && caller.table.name === name;
  if (!callers.getStore()?.some(isOfThisTable)) return undefined;
  return invalidOption(
    `The function of an update of ${ref.url} began another job that changes its rows, and each would wait for the ` +
      'other. Collect those changes, and make them after the update.',
  );
}

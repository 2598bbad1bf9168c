import type { Batch } from '../schema/batch.ts';
import type { Row } from '../schema/datum.ts';
import { rowSource } from '../schema/row-source.ts';
import { reshape, takeRows } from '../schema/select.ts';
import type { BatchSource, Scan } from '../schema/source.ts';
import { toRows } from '../schema/to-rows.ts';
import { FREE_TYPES, mapBatches, type Plan, rescanned } from './plan.ts';

type RowFunction = (row: Row) => unknown;

// A function must see the same values wherever its results go, so neither step hands the target's types upstream.

/** Keeps slots of the batches themselves, so that no value is converted and back. */
export function filterPlan(input: Plan, keep: RowFunction, bigint: boolean): Plan {
  async function filter(batch: Batch): Promise<Batch> {
    const verdicts = await applyToRows(keep, batch, bigint);
    return takeRows(
      batch,
      [...verdicts.keys()].filter((row) => verdicts[row]),
    );
  }

  function open(): BatchSource {
    const source = input.open();
    return rescanned(source, async ({ mayWiden, reject, signal }) =>
      mapBatches(await source.scan({ mayWiden, reject, signal }), filter),
    );
  }

  return { open, partitionCount: input.partitionCount, size: input.size };
}

export function mapPlan(input: Plan, change: RowFunction, bigint: boolean): Plan {
  function open(): BatchSource {
    const source = input.open();
    let results: BatchSource | undefined;
    return {
      async scan(request) {
        const scan = await source.scan({ ...FREE_TYPES, reject: request.reject, signal: request.signal });
        const tasks = new TaskQueue();
        results = rowSource(mapRows(scan, tasks), { hints: scan.schema });
        const mapped = mapBatches(await results.scan(request), (batch) => tasks.label(batch));
        return { ...scan, schema: mapped.schema, batches: mapped.batches };
      },
      async close() {
        await results?.close();
        await source.close();
      },
    };
  }

  async function* mapRows(scan: Scan, tasks: TaskQueue): AsyncIterable<unknown[]> {
    for await (const batch of scan.batches) {
      tasks.remember(batch);
      yield await applyToRows(change, batch, bigint);
    }
  }

  return { open, partitionCount: input.partitionCount, size: input.size };
}

/** An async function is awaited for one row at a time. */
async function applyToRows(apply: RowFunction, batch: Batch, bigint: boolean): Promise<unknown[]> {
  const results: unknown[] = [];
  for (const row of toRows(batch, bigint)) {
    const result = apply(row);
    results.push(result instanceof Promise ? await result : result);
  }
  return results;
}

/** Keeps each row's partition while the row is an object, and so outside any batch. */
class TaskQueue {
  readonly #waiting: number[] = [];
  #firstNumber = 1;

  remember({ tasks, length }: Batch): void {
    if (tasks) this.#waiting.push(...tasks.subarray(0, length));
  }

  label(batch: Batch): Batch {
    if (this.#waiting.length === 0 || batch.length === 0) return batch;

    // Rejected rows leave gaps, so go by position.
    const indexOf = (row: number): number => batch.positionOf(row).number - this.#firstNumber;
    const tasks = Int32Array.from({ length: batch.length }, (_, row) => this.#waiting[indexOf(row)]);
    this.#firstNumber += this.#waiting.splice(0, indexOf(batch.length - 1) + 1).length;
    return reshape(batch, { tasks });
  }
}

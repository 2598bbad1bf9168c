import type { Batch } from '../../batch/batch.ts';
import { withMissingColumns } from '../../batch/missing.ts';
import { rowError } from '../../batch/source.ts';
import type { TableMetadata } from '../../table/metadata/metadata.ts';
import type { Staging } from '../../table/transaction.ts';
import type { Destination } from '../../writer/file-set.ts';
import { Router } from '../../writer/router.ts';
import { SpilledBatches } from '../../writer/spilled-batches.ts';
import type { Limits } from '../request.ts';
import type { NewBatch, NewRows } from './row-changes.ts';

/** New rows that a job makes from stored ones. They are routed to their partitions, and held in numbered lists. */
export class RoutedRows {
  readonly #metadata: TableMetadata;
  readonly #router: Router;
  readonly #batches: SpilledBatches;
  readonly #destinations: Destination[] = [];
  /** The destinations that each list has rows for. */
  readonly #lists = new Map<number, Set<number>>();

  constructor(metadata: TableMetadata, staging: Staging, { maxMemory, sharesMemory, maxPartitions }: Limits) {
    const addOutput = (destination: Destination): number => this.#destinations.push(destination) - 1;
    this.#metadata = metadata;
    this.#router = new Router(metadata, { staging, maxPartitions, task: 0, addOutput });
    this.#batches = new SpilledBatches({ maxMemory: maxMemory / 8, sharesMemory });
  }

  /** The batch has the columns of the files, and then the partition columns. The columns of time rules are computed again. */
  async add(list: number, batch: Batch): Promise<void> {
    const outputs = new Int32Array(batch.length);
    const { columns: schema, partitions } = this.#metadata;
    const derived = batch.schema.slice(schema.length).filter((_, index) => partitions[index].rule);
    this.#router.route(withMissingColumns(batch, derived), outputs, (row, problem) => {
      throw rowError(problem, batch.positionOf(row));
    });

    const destinations = this.#lists.get(list) ?? new Set();
    for (const output of outputs) destinations.add(output);
    this.#lists.set(list, destinations);

    const inFiles = { ...batch, schema, columns: batch.columns.slice(0, schema.length) };
    await this.#batches.add(inFiles, outputs, [...outputs.keys()], list);
  }

  /** The rows of these lists. A list must get no more rows afterwards, since its number is used as their signature. */
  rowsOf(lists: readonly number[], kind: 'insert' | 'update'): NewRows {
    const signatures = this.#destinations.map((): string | undefined => undefined);
    for (const list of lists) {
      for (const output of this.#lists.get(list) ?? [])
        signatures[output] = `${signatures[output] ?? ''},${list}`;
    }

    const spilled = this.#batches;
    function* batches(): Iterable<NewBatch> {
      for (const list of lists) {
        for (const batch of spilled.read(undefined, list))
          yield { ...batch, isUpdate: () => kind === 'update' };
      }
    }
    return { destinations: [...this.#destinations], signatures, batches };
  }

  clear(): Promise<void> {
    return this.#batches.clear();
  }
}

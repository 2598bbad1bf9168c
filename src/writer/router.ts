import { type Batch, columnOf, type Position } from '../batch/batch.ts';
import type { Problem } from '../batch/source.ts';
import { placeRows } from '../partition/buckets.ts';
import type { Definition } from '../table/metadata.ts';
import type { Destination } from './file-set.ts';
import { type Level, levelOf } from './folder-level.ts';
import { NO_OUTPUT } from './intake.ts';
import { KeyTable } from './key-table.ts';
import type { Partitions } from './partitions.ts';

export interface RouterOptions {
  readonly partitions: Partitions;
  /** The number in every file's name. If left out, each row's partition of its DataFrame. */
  readonly task?: number;
  addOutput(destination: Destination): number;
}

/** Finds each row's output. A folder's name is built once, for the first row that has its values. */
export class Router {
  readonly #definition: Definition;
  readonly #options: RouterOptions;
  readonly #levels: readonly ((batch: Batch) => Level)[];
  readonly #keys = new KeyTable();
  readonly #byKey: number[] = [];
  readonly #byName = new Map<string, number>();

  constructor(definition: Definition, options: RouterOptions) {
    this.#definition = definition;
    this.#options = options;
    this.#levels = definition.partitions.map(levelOf);
  }

  /** Fills `outputs`, passing over rows that are `NO_OUTPUT` already. The batch has all the dataset's columns. */
  route(batch: Batch, outputs: Int32Array, reject: (row: number, problem: Problem) => void): void {
    const keys = this.#keys;
    const levels = this.#levels.map((level) => level(batch));
    const tasks = this.#options.task === undefined ? batch.tasks : undefined;
    const buckets = this.#bucketsOf(batch);

    for (let row = 0; row < batch.length; row++) {
      if (outputs[row] === NO_OUTPUT) continue;
      for (let depth = 0; depth < levels.length; depth++) levels[depth].addToKey(keys, row);
      if (tasks) keys.addWord(tasks[row]);
      if (buckets) keys.addWord(buckets[row]);

      const key = keys.finish();
      if (key === this.#byKey.length) {
        const folder = this.#folderOf(levels, row, batch.positionOf(row));
        if (typeof folder !== 'string') {
          // Refused values may be many and long, so none is kept.
          keys.forgetLast();
          reject(row, folder);
          continue;
        }
        const task = this.#options.task ?? tasks?.[row] ?? 0;
        this.#byKey.push(this.#outputFor({ folder, task, bucket: buckets?.[row] }));
      }
      outputs[row] = this.#byKey[key];
    }
  }

  #folderOf(levels: readonly Level[], row: number, position: Position): string | Problem {
    const problem = levels.map((level) => level.check?.(row)).find(Boolean);
    return (
      problem ??
      this.#options.partitions.admit(
        levels.map((level) => level.text(row)),
        position,
      )
    );
  }

  #bucketsOf(batch: Batch): Int32Array | undefined {
    const spec = this.#definition.buckets;
    if (!spec) return undefined;
    const buckets = new Int32Array(batch.length);
    const columns = spec.columns.map((name) => columnOf(batch, name));
    placeRows(columns, batch.length, spec.count, buckets);
    return buckets;
  }

  #outputFor(destination: Destination): number {
    const name = `${destination.task}/${destination.bucket}/${destination.folder}`;
    const output = this.#byName.get(name) ?? this.#options.addOutput(destination);
    this.#byName.set(name, output);
    return output;
  }
}

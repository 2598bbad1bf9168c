// The Delta table that follows one PostgreSQL table: what it has stored, and the jobs that move it on.

import type { Batch } from '../../../batch/batch.ts';
import { alter } from '../../../operations/alter.ts';
import type { WriteResult } from '../../../operations/job.ts';
import type { LimitOptions, WriteOptions } from '../../../operations/options.ts';
import { limitsOf, type WriteRequest, writeRequest } from '../../../operations/request.ts';
import { StreamUpkeep, type UpkeepOptions } from '../../../operations/stream-upkeep.ts';
import { traceJob } from '../../../operations/trace-job.ts';
import { prepareWrite, type StreamSource } from '../../../operations/write.ts';
import type { Schema } from '../../../schema/types.ts';
import { mayHaveChangedSince } from '../../../table/commit/conflicts.ts';
import { MissingFeature } from '../../../table/errors.ts';
import type { Marker } from '../../../table/markers.ts';
import { openTable, type TableRef } from '../../../table/open.ts';
import type { TableChanges } from './change-buffer.ts';
import type { Definition, StoredDefinition } from './definition.ts';
import { MovedRows } from './moved-rows.ts';
import { changedRows, DELETES_KEY, schemaOfChanges, schemaOfCopy } from './table-rows.ts';

/** Where a commit's rows come from: the database, the position in its WAL, and the table's definition. */
export interface Origin {
  readonly database: bigint;
  readonly position: bigint;
  readonly definition: Definition;
}

interface StoredOrigin extends StoredDefinition {
  readonly database: bigint;
  readonly position: bigint;
  /** The version of the commit that stored it. */
  readonly version: number;
}

/** Each of these is stored as a marker of the kind `replica`. The position is a stream's offset instead, so that `offsets()` shows it. */
const FACTS = ['database', 'lastColumn', 'lastPart', 'digest', 'version'] as const;

type Rows = () => AsyncIterable<Batch>;

/** What every job of a replica is given. */
type JobOptions = LimitOptions & Pick<WriteOptions, 'userMetadata'>;

export class Replica {
  readonly url: string;
  readonly upkeep: StreamUpkeep;
  /** Absent if no copy has committed, or another job has overwritten the table since. */
  stored: StoredOrigin | undefined;
  readonly #ref: TableRef;
  readonly #stream: string;
  readonly #jobOptions: JobOptions;
  /** The stream's offset, which the next commit must expect even if `stored` is absent. */
  #offset: bigint | undefined;

  constructor(ref: TableRef, name: string, jobOptions: JobOptions, upkeep: UpkeepOptions) {
    this.url = ref.url;
    this.#ref = ref;
    this.#stream = `postgres/${name}`;
    this.#jobOptions = jobOptions;
    this.upkeep = new StreamUpkeep(ref, { operation: 'upsert', limits: limitsOf(jobOptions) }, upkeep);
  }

  /** Reads what the table has stored, and says whether it may have rows that this replication did not write. */
  async load(): Promise<{ mayHaveForeignRows: boolean }> {
    const head = await (await openTable(this.#ref)).state();
    const facts = await head.markers.get(
      'replica',
      FACTS.map((fact) => `${this.#stream}/${fact}`),
    );
    const [position] = await head.markers.get('stream', [this.#stream]);
    this.#offset = position;
    this.stored = undefined;
    if (position === undefined || facts.includes(undefined))
      return { mayHaveForeignRows: await head.hasRows() };

    const [database, lastColumn, lastPart, digest, version] = facts as bigint[];
    this.stored = {
      database,
      position,
      digest,
      lastColumn: Number(lastColumn),
      lastPart: Number(lastPart),
      version: Number(version),
    };
    return { mayHaveForeignRows: await mayHaveChangedSince(head, Number(version)) };
  }

  /** Makes the next copy replace whatever the table holds, including rows that another job wrote. */
  forget(): void {
    this.stored = undefined;
  }

  /** Puts these rows and columns in place of all that the table has. */
  copy(
    origin: Origin,
    rows: Rows,
    options: Pick<WriteOptions, 'signal' | 'onProgress'>,
  ): Promise<WriteResult> {
    const request = this.#request({ ...options, mode: 'overwrite', allowEmpty: true });
    const job = { ...request.job, overwriteSchema: true };
    return this.#commit(origin, { ...request, job }, schemaOfCopy(origin.definition), rows);
  }

  /** Applies changes, adds any new columns, and moves the position. Throws `CopyNeeded` if only a copy can do that. */
  async apply(origin: Origin, changes: TableChanges, signal: AbortSignal): Promise<WriteResult> {
    const { definition } = origin;
    if (changes.count === 0) {
      const request = this.#request({ mode: 'append', mergeSchema: true, signal });
      return this.#commit(origin, request, schemaOfCopy(definition), async function* () {});
    }

    const request = this.#request({
      mode: 'upsert',
      key: definition.key,
      missingColumns: 'keep',
      deleteWhen: { [DELETES_KEY]: true },
      mergeSchema: true,
      signal,
    });
    const schema = schemaOfChanges(definition);
    const ref = this.#ref;
    return this.#commit(origin, request, schema, async function* () {
      const moved = new MovedRows(definition.key, request.limits.maxMemory / 8);
      if (changes.mayMoveRows) await moved.prepare(changedRows(changes, definition), ref, schema, signal);
      for (const batch of changedRows(changes, definition)) {
        moved.fill(batch);
        yield batch;
      }
    });
  }

  #request(options: WriteOptions): WriteRequest {
    return writeRequest(this.url, { ...this.#jobOptions, ...options });
  }

  async #commit(origin: Origin, request: WriteRequest, schema: Schema, rows: Rows): Promise<WriteResult> {
    const { database, position, definition } = origin;
    const types = new Map(definition.columns.map(({ name, stored }) => [name, stored]));
    const ref = { ...this.#ref, spec: { ...this.#ref.spec, types } };
    const source: StreamSource = {
      scan: async () => ({ schema, batches: rows() }),
      close: async () => {},
      start: async () => {},
      duplicates: 0,
      offsets: new Map(),
      markers: this.#markersOf(origin),
    };

    const result = await traceJob(request.operation, ref, () => commitWithFeatures(ref, source, request));
    const { lastColumn, lastPart, digest } = definition;
    this.stored = { database, position, lastColumn, lastPart, digest, version: result.version };
    this.#offset = position;
    return result;
  }

  /** The commit fails if another process has moved the position, or changed any row, since this one's last commit. */
  #markersOf({ database, position, definition }: Origin): Marker[] {
    const fact = (name: (typeof FACTS)[number], next?: bigint | number): Marker => {
      const expected = this.stored && BigInt(this.stored[name]);
      return {
        kind: 'replica',
        name: `${this.#stream}/${name}`,
        expected,
        next: next === undefined ? next : BigInt(next),
      };
    };
    return [
      { kind: 'stream', name: this.#stream, expected: this.#offset, next: position },
      fact('database', database),
      fact('lastColumn', definition.lastColumn),
      fact('lastPart', definition.lastPart),
      fact('digest', definition.digest),
      { ...fact('version'), takesVersion: true },
    ];
  }
}

/**
 * Runs a job. If its columns need a Delta feature that the table lacks, this adds the feature and runs the job again.
 * That is safe because a job finds it out before it reads a row.
 */
async function commitWithFeatures(
  ref: TableRef,
  source: StreamSource,
  request: WriteRequest,
): Promise<WriteResult> {
  const warnings: string[] = [];
  for (;;) {
    try {
      const result = await (await prepareWrite(ref, source, request)).commit();
      return { ...result, warnings: [...warnings, ...result.warnings] };
    } catch (error) {
      if (!(error instanceof MissingFeature)) throw error;
      const { userMetadata, signal } = request.job;
      const altered = await alter(ref, { properties: error.properties }, { userMetadata, signal });
      if (altered.status !== 'committed') throw error;
      warnings.push(...altered.warnings);
    }
  }
}

// Writes a job's dead letters, except those that another run of it has stored. README.md in this folder explains it.

import { deserialize, serialize } from 'node:v8';
import { type WriteRequest, writeRequest } from '../operations/request.ts';
import { tableSource } from '../scan/scan-table.ts';
import { restartIfChanged, retryAfter } from '../table/commit/retry.ts';
import type { Marker } from '../table/markers.ts';
import { openTable, type TableRef } from '../table/open.ts';
import type { DeadLetter, DeadLetterWriter, OpenDeadLetters } from '../writer/dead-letters.ts';
import { parseLetterId } from '../writer/letter-ids.ts';
import { SpillLists } from '../writer/spill.ts';
import { Writer } from './writer.ts';

const COPY_LIMIT = { maxMemory: 16 * 1024 * 1024, sharesMemory: true };

/** In the copy, each batch is preceded by its size in this many bytes. */
const SIZE_BYTES = 4;

export class LetterWriter implements DeadLetterWriter {
  readonly #ref: TableRef;
  readonly #request: WriteRequest;
  /** The letters, if they have ids. They are sifted again if a rival commits some of the same source first. */
  readonly #copy = new SpillLists(COPY_LIMIT);
  #attempt: Attempt;
  #committing: Promise<void> | undefined;

  /** It merges schemas, because an existing dead-letter dataset may lack some of a letter's columns. */
  constructor(ref: TableRef, { isEndless, ...options }: Parameters<OpenDeadLetters>[0]) {
    const request = writeRequest(ref.url, { ...options, mode: 'append', mergeSchema: true });
    this.#ref = ref;
    this.#request = { ...request, job: { ...request.job, isEndless }, operation: 'write_dead_letters' };
    this.#attempt = new Attempt(ref, this.#request);
  }

  async write(letters: DeadLetter[]): Promise<void> {
    if (letters[0].letterId) await this.#keepCopy(letters);
    await this.#attempt.write(letters);
  }

  /** A second call gives the same outcome. */
  commit(): Promise<void> {
    this.#committing ??= this.#commit().finally(() => this.#copy.clear());
    return this.#committing;
  }

  async abort(): Promise<void> {
    await Promise.allSettled([this.#attempt.abort(), this.#committing]);
    await this.#copy.clear();
  }

  #commit(): Promise<void> {
    const { signal, isEndless } = this.#request.job;
    const maxAttempts = isEndless ? Number.POSITIVE_INFINITY : undefined;
    const attempt = async (changed: unknown): Promise<void> => {
      if (changed) {
        this.#attempt = new Attempt(this.#ref, this.#request);
        for (const letters of this.#readCopy()) await this.#attempt.write(letters);
      }
      await this.#attempt.commit();
    };
    return retryAfter(['letters'], signal, attempt, maxAttempts).finally(() => this.#attempt.abort());
  }

  #keepCopy(letters: readonly DeadLetter[]): Promise<void> {
    const bytes = serialize(letters);
    const list = this.#copy.extend(0, SIZE_BYTES + bytes.length);
    list.view.setUint32(list.skip(SIZE_BYTES), bytes.length, true);
    list.append(bytes);
    return this.#copy.spillIfFull();
  }

  *#readCopy(): Generator<DeadLetter[]> {
    for (const { bytes, view, length } of this.#copy.read(0)) {
      for (let at = 0; at < length; ) {
        const end = at + SIZE_BYTES + view.getUint32(at, true);
        yield deserialize(bytes.subarray(at + SIZE_BYTES, end));
        at = end;
      }
    }
  }
}

/** One job on the dead-letter dataset. It commits only if no other has stored letters of its sources since it looked. */
class Attempt {
  readonly #ref: TableRef;
  readonly #request: WriteRequest;
  /** By source, the marker's value when it was first looked up. No stored letter had a higher offset. */
  readonly #found = new Map<string, bigint | undefined>();
  readonly #markers = new Map<string, Marker>();
  #writer: Writer | undefined;

  constructor(ref: TableRef, request: WriteRequest) {
    this.#ref = ref;
    this.#request = { ...request, markers: () => [...this.#markers.values()] };
  }

  async write(letters: readonly DeadLetter[]): Promise<void> {
    const ids = letters.flatMap(({ letterId }) => letterId ?? []);
    const stored = await restartIfChanged(this.#request.job.signal, () => this.#findStored(ids));
    for (const id of ids) if (!stored.has(id)) this.#raiseMarker(id);

    const fresh = letters.filter(({ letterId }) => !stored.has(letterId));
    if (fresh.length === 0) return;
    this.#writer ??= new Writer(this.#ref, this.#request);
    await this.#writer.write(fresh);
  }

  async commit(): Promise<void> {
    await this.#writer?.commit();
  }

  async abort(): Promise<void> {
    await this.#writer?.abort();
  }

  /** A marker only says which letters may be stored. A letter is left out only if its id is found among the rows. */
  async #findStored(ids: readonly string[]): Promise<Set<unknown>> {
    const places = ids.map(parseLetterId);
    await this.#lookUp(places.map(({ source }) => source));
    const candidates = ids.filter((_, index) => {
      const highest = this.#found.get(places[index].source);
      return highest !== undefined && places[index].offset <= highest;
    });
    return candidates.length > 0 ? searchFor(this.#ref, candidates, this.#request.job.signal) : new Set();
  }

  async #lookUp(sources: readonly string[]): Promise<void> {
    const names = [...new Set(sources)].filter((source) => !this.#found.has(source));
    if (names.length === 0) return;
    const { markers } = await (await openTable(this.#ref)).state();
    const values = await markers.get('letters', names);
    for (const [index, name] of names.entries()) this.#found.set(name, values[index]);
  }

  /** A marker rises by at least one, so that a rival notices even a letter below it. */
  #raiseMarker(id: string): void {
    const { source: name, offset } = parseLetterId(id);
    const expected = this.#found.get(name);
    const least = this.#markers.get(name)?.next ?? (expected === undefined ? offset : expected + 1n);
    const next = BigInt.asIntN(64, offset > least ? offset : least);
    this.#markers.set(name, { kind: 'letters', name, expected, next });
  }
}

/** Those of the ids that the dataset has. Its markers outlast an overwrite, which may have dropped the column. */
async function searchFor(ref: TableRef, ids: readonly string[], signal?: AbortSignal): Promise<Set<unknown>> {
  const found = new Set<unknown>();
  const { metadata } = await (await openTable(ref)).state();
  if (!metadata?.columns.some(({ name }) => name === 'letterId')) return found;

  const source = tableSource(ref, { where: { letterId: ids }, columns: ['letterId'] });
  try {
    for await (const { columns, length } of (await source.scan({ signal })).batches)
      for (let row = 0; row < length; row++) found.add(columns[0].get(row));
    return found;
  } finally {
    await source.close();
  }
}

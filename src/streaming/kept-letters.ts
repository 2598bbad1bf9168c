import type { DeadLetterWriter, OpenDeadLetters } from '../writer/dead-letters.ts';

/**
 * The dead letters of a write that may take several jobs. The rows that one job rejects are not given to the next, so
 * its letters must outlive it.
 */
export class KeptLetters {
  count = 0;
  /** A bit for each row of the source, which is set if the row was rejected. */
  #rejected = new Uint8Array();
  /** The writers that have letters. */
  readonly #writers = new Set<DeadLetterWriter>();

  /** The same writers, which a job that fails does not abort. */
  around(open: OpenDeadLetters): OpenDeadLetters {
    return (job) => {
      const writer = open(job);
      return {
        write: (letters, rejections) => {
          this.#writers.add(writer);
          for (const { position } of rejections) this.#add(position.number);
          return writer.write(letters, rejections);
        },
        commit: () => writer.commit(),
        abort: async () => {},
      };
    };
  }

  /** Whether the row at this place in the source was rejected. */
  has(number: number): boolean {
    return (this.#rejected[number >> 3] & (1 << (number & 7))) !== 0;
  }

  /** Commits the letters that a failed job has left. A writer that has committed does not do so again. */
  async commit(): Promise<void> {
    for (const writer of this.#writers) await writer.commit();
  }

  /** Discards the letters that are not committed. */
  async abort(): Promise<void> {
    for (const writer of this.#writers) await writer.abort();
  }

  #add(number: number): void {
    const byte = number >> 3;
    if (byte >= this.#rejected.length) {
      const larger = new Uint8Array(2 * (byte + 1));
      larger.set(this.#rejected);
      this.#rejected = larger;
    }
    this.#rejected[byte] |= 1 << (number & 7);
    this.count++;
  }
}

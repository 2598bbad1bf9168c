// Where a copy stands. Two markers of the target hold it: the stream has the version of the source, and a marker of the
// kind `source` has a digest of that version and the source's id.

import { createHash } from 'node:crypto';
import { quote } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { restartIfChanged } from '../../table/commit/retry.ts';
import type { Marker } from '../../table/markers.ts';
import { openTable, type TableRef } from '../../table/open.ts';
import type { TableVersion } from '../../table/snapshot.ts';

export class CopyPosition {
  /** Absent before the first run. */
  readonly version: number | undefined;
  readonly #url: string;
  readonly #name: string;
  readonly #offset: bigint | undefined;
  readonly #digest: bigint | undefined;

  static async read(target: TableRef, name: string, signal?: AbortSignal): Promise<CopyPosition> {
    const table = await openTable(target);
    return restartIfChanged(signal, async () => {
      const { markers } = await table.state();
      const [[offset], [digest]] = [await markers.get('stream', [name]), await markers.get('source', [name])];
      return new CopyPosition(target.url, name, offset, digest);
    });
  }

  private constructor(url: string, name: string, offset: bigint | undefined, digest: bigint | undefined) {
    this.version = offset === undefined ? undefined : Number(offset);
    this.#url = url;
    this.#name = name;
    this.#offset = offset;
    this.#digest = digest;
  }

  equals(other: CopyPosition): boolean {
    return this.#digest === other.#digest;
  }

  /** Throws unless the position was reached by copying this table. */
  checkIsOf(sourceUrl: string, { tableId }: TableVersion, advice: string): void {
    if (this.version === undefined || this.#digest === digestOf({ tableId, version: this.version })) return;
    throw invalidOption(
      `Stream ${quote(this.#name)} of ${this.#url} is no position in ${sourceUrl}. Either that is another table than ` +
        'in the last run, as it is after being deleted and made again, or another job uses the same name. Nothing was ' +
        `written. Give each source a name of its own. ${advice}`,
      { option: 'incremental' },
    );
  }

  /** The digest is checked first. A conflict over it starts the job again, while one over a stream that has gone back would fail it. */
  markersTo(next: TableVersion): Marker[] {
    const name = this.#name;
    return [
      { kind: 'source', name, expected: this.#digest, next: digestOf(next) },
      { kind: 'stream', name, expected: this.#offset, next: BigInt(next.version) },
    ];
  }
}

/** It has 63 bits, since Delta's log keeps one negative number for a marker that is absent. */
function digestOf({ tableId, version }: TableVersion): bigint {
  return createHash('sha256').update(`${version} ${tableId}`).digest().readBigUInt64BE() >> 1n;
}

import type { Encoder, FileEncoder, FileSpec } from '../../format.ts';
import { MAGIC } from '../spec.ts';
import { RowPacker } from './packed-rows.ts';
import type { EncodedGroup, PackedGroup } from './workspace.ts';
import { checkFooterSize, type RowGroup, Workspace } from './workspace.ts';

/** Chooses the thread that encodes a row group. `encodeHere` encodes it on the calling thread. */
export type ScheduleRowGroup = (
  group: PackedGroup,
  encodeHere: () => Promise<EncodedGroup>,
) => Promise<EncodedGroup>;

export function parquetEncoder(
  spec: FileSpec,
  schedule: ScheduleRowGroup = (_, encodeHere) => encodeHere(),
): Encoder {
  const packer = new RowPacker();
  const workspace = new Workspace(spec);
  return {
    encodeRows: (batch, out, ends) => packer.pack(batch, out, ends),
    startFile: () => new ParquetFile(workspace, schedule),
  };
}

class ParquetFile implements FileEncoder {
  readonly #workspace: Workspace;
  readonly #schedule: ScheduleRowGroup;
  readonly #groups: RowGroup[] = [];
  #size = 0;
  #footerSize = 0;

  constructor(workspace: Workspace, schedule: ScheduleRowGroup) {
    this.#schedule = schedule;
    this.#workspace = workspace;
  }

  async write(rows: Uint8Array, rowCount: number): Promise<Uint8Array[]> {
    if (rowCount === 0) return [];
    const group = { rows, rowCount, offset: this.#size };
    const { bytes, metadata } = await this.#schedule(group, () => this.#workspace.encodeRowGroup(group));
    this.#groups.push({ rowCount, metadata });
    this.#size += bytes.length;
    this.#footerSize += metadata.length;
    checkFooterSize(this.#footerSize);
    return [bytes];
  }

  async end(): Promise<Uint8Array[]> {
    const footer = this.#workspace.encodeFooter(this.#groups);
    return this.#size === 0 ? [Buffer.from(MAGIC), footer] : [footer];
  }
}

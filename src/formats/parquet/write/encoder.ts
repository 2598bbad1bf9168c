import type { Encoder, FileEncoder } from '../../format.ts';
import { MAGIC } from '../spec.ts';
import { RowPacker } from './packed-rows.ts';
import { SecondCore } from './second-core.ts';
import {
  checkFooterSize,
  type EncodedGroup,
  type FileSpec,
  type PackedGroup,
  type RowGroup,
  Workspace,
} from './workspace.ts';

/** Below this many bytes of rows, starting a thread costs more than it saves. */
const WORTH_A_THREAD = 16 * 1024 * 1024;

type EncodeGroup = (group: PackedGroup) => Promise<EncodedGroup>;

export function parquetEncoder(spec: FileSpec): Encoder {
  const packer = new RowPacker();
  const workspace = new Workspace(spec);
  const encodeHere: EncodeGroup = (group) => workspace.encodeRowGroup(group);
  let packedBytes = 0;
  let secondCore: SecondCore | undefined;

  return {
    encodeRows(batch, out, ends) {
      const start = out.length;
      packer.pack(batch, out, ends);
      packedBytes += out.length - start;
      if (packedBytes > WORTH_A_THREAD) secondCore = SecondCore.get();
    },
    startFile: () =>
      new ParquetFile(workspace, (group) => secondCore?.share(spec, group, encodeHere) ?? encodeHere(group)),
  };
}

class ParquetFile implements FileEncoder {
  readonly #workspace: Workspace;
  readonly #encodeGroup: EncodeGroup;
  readonly #groups: RowGroup[] = [];
  #size = 0;
  #footerSize = 0;

  constructor(workspace: Workspace, encodeGroup: EncodeGroup) {
    this.#encodeGroup = encodeGroup;
    this.#workspace = workspace;
  }

  async write(rows: Uint8Array, rowCount: number): Promise<Uint8Array[]> {
    if (rowCount === 0) return [];
    const { bytes, metadata } = await this.#encodeGroup({ rows, rowCount, offset: this.#size });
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

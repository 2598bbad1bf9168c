import { shareGroup } from '../../../workers/share-groups.ts';
import type { Encoder, FileEncoder, FileSpec } from '../../format.ts';
import { MAGIC } from '../spec.ts';
import { RowPacker } from './packed-rows.ts';
import { checkFooterSize, type RowGroup, Workspace } from './workspace.ts';

export function parquetEncoder(spec: FileSpec): Encoder {
  const packer = new RowPacker();
  const workspace = new Workspace(spec);
  return {
    encodeRows: (batch, out, ends) => packer.pack(batch, out, ends),
    startFile: () => new ParquetFile(workspace),
  };
}

class ParquetFile implements FileEncoder {
  readonly #workspace: Workspace;
  readonly #groups: RowGroup[] = [];
  #size = 0;
  #footerSize = 0;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  async write(rows: Uint8Array, rowCount: number): Promise<Uint8Array[]> {
    if (rowCount === 0) return [];
    const { bytes, metadata } = await shareGroup(this.#workspace, { rows, rowCount, offset: this.#size });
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

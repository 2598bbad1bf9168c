import { randomUUID } from 'node:crypto';
import type { StagedFile, TempFile } from '../../src/core/storage.ts';
import { Parts } from '../remote/upload.ts';
import type { Container, PutOptions } from './client.ts';
import { checkWritable } from './names.ts';
import { type Namespace, UPLOAD_ID_KEY, withParents } from './namespace.ts';

/** Runs one step of an upload, and turns its failure into an error for users. */
type Step = (work: (namespace: Namespace) => Promise<unknown>) => Promise<unknown>;

/** Uploads a block blob: with one Put Blob if it fits in a part, and otherwise with Put Block and Put Block List. */
export class AdlsTempFile implements TempFile {
  readonly #container: Container;
  readonly #temp: string;
  readonly #target: string;
  readonly #step: Step;
  readonly #uploadId = randomUUID();
  readonly #blockIds: string[] = [];
  readonly #parts = new Parts((part, index) => this.#sendBlock(part, index));
  #mayExist = false;
  #begun: Promise<void> | undefined;

  constructor(container: Container, temp: string, target: string, step: Step) {
    this.#container = container;
    this.#temp = temp;
    this.#target = target;
    this.#step = step;
  }

  write(chunk: Uint8Array): Promise<void> {
    return this.#parts.write(chunk);
  }

  async close(): Promise<StagedFile> {
    const metadata = { [UPLOAD_ID_KEY]: this.#uploadId };
    const size = await this.#parts.end((whole) => this.#create(whole, { metadata }));

    if (this.#blockIds.length > 0) {
      const blob = this.#container.blob(this.#temp);
      await this.#step(() =>
        this.#container.send((options) => blob.commitBlockList(this.#blockIds, { ...options, metadata })),
      );
    }
    return { temp: this.#temp, target: this.#target, size, ticket: this.#uploadId };
  }

  async abort(): Promise<void> {
    await this.#parts.abandon();
    if (this.#mayExist) await this.#step(() => this.#container.delete(this.#temp));
  }

  async #sendBlock(part: Buffer, index: number): Promise<void> {
    // Azure does not list uncommitted blocks, so an empty blob makes the temp file visible. The write is conditional
    // because a Put Blob that arrived late would drop the blocks, or empty the finished file.
    this.#begun ??= this.#create(new Uint8Array(), { ifAbsent: true });
    await this.#begun;

    // A blob's block ids must all have one length.
    const id = Buffer.from(`${this.#uploadId}-${String(index).padStart(5, '0')}`).toString('base64');
    this.#blockIds[index] = id;
    const blob = this.#container.blob(this.#temp);
    await this.#step(() =>
      this.#container.send((options) => blob.stageBlock(id, part, part.length, options), part.length),
    );
  }

  async #create(bytes: Uint8Array, options: PutOptions): Promise<void> {
    checkWritable(this.#target);
    checkWritable(this.#temp);
    await this.#step((namespace) => {
      this.#mayExist = true;
      return withParents(namespace, this.#temp, () => this.#container.put(this.#temp, bytes, options));
    });
  }
}

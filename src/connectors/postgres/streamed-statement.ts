import type { Connection, Submittable } from 'pg';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import type { LakesinkError } from '../../core/error.ts';
import { databaseError } from './sql.ts';

/** The socket is paused while this many bytes wait to be read. */
const PAGE_BYTES = 1024 * 1024;

/** A page is a run of messages, each preceded by its size in this many bytes. */
export const SIZE_BYTES = 4;

/** The offset after the message whose size is at this offset. */
export function endOfMessage(page: ByteBuffer, at: number): number {
  return at + SIZE_BYTES + page.view.getUint32(at);
}

/**
 * A statement whose output is read in pages of whole messages, in bounded memory. If the reader is slow the socket is
 * paused, and so the server waits. Give it to `client.query`, which calls `submit` and the `handle` methods.
 */
export class StreamedStatement implements Submittable {
  /** `pg` sets this if the client has a `query_timeout`. Calling it stops that timer. */
  callback?: () => void;
  /** Resolves when the connection is free again, or with the error if the statement has failed. */
  readonly ended: Promise<LakesinkError | undefined>;
  protected readonly text: string;
  protected connection: Connection | undefined;
  protected isDiscarding = false;
  #hasEnded = false;
  #failure: LakesinkError | undefined;
  #filling = new ByteBuffer();
  #taken = new ByteBuffer();
  #resolveEnded!: (failure: LakesinkError | undefined) => void;
  #wakeReader: (() => void) | undefined;

  constructor(text: string) {
    this.text = text;
    this.ended = new Promise((resolve) => {
      this.#resolveEnded = resolve;
    });
  }

  /**
   * The messages that have arrived, which are valid until the next call. It waits for one, for at most `timeout`
   * milliseconds, after which the page is empty. It returns `undefined` once the statement has ended.
   */
  async nextPage(timeout?: number): Promise<ByteBuffer | undefined> {
    if (this.#filling.length === 0 && !this.#hasEnded) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wakeReader = resolve;
        if (timeout !== undefined) timer = setTimeout(resolve, timeout);
      });
      clearTimeout(timer);
    }
    if (this.#failure) throw this.#failure;
    if (this.#filling.length === 0 && this.#hasEnded) return undefined;

    [this.#taken, this.#filling] = [this.#filling, this.#taken];
    this.#filling.length = 0;
    if (!this.#hasEnded) this.connection?.stream.resume();
    return this.#taken;
  }

  /** Drops all further output, so that the statement can end. */
  discard(): void {
    this.isDiscarding = true;
    if (!this.#hasEnded) this.connection?.stream.resume();
  }

  submit(connection: Connection): void {
    this.connection = connection;
    connection.query(this.text);
  }

  handleCopyData({ chunk }: { chunk: Buffer }): void {
    this.addMessage(chunk, appendBytes);
  }

  handleCommandComplete(): void {}

  handleReadyForQuery(): void {
    this.#end();
  }

  /** If the error is the client's `query_timeout`, the server is still sending, and nobody will read that output. */
  handleError(error: unknown): void {
    this.#failure ??= databaseError(error);
    this.discard();
    this.#end();
  }

  protected addMessage<Message>(
    message: Message,
    append: (page: ByteBuffer, message: Message) => void,
  ): void {
    if (this.isDiscarding) return;
    const page = this.#filling;
    const at = page.skip(SIZE_BYTES);
    append(page, message);
    page.view.setUint32(at, page.length - at - SIZE_BYTES);

    if (page.length >= PAGE_BYTES) this.connection?.stream.pause();
    this.#wake();
  }

  #end(): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.connection?.stream.resume();
    this.callback?.();
    this.#resolveEnded(this.#failure);
    this.#wake();
  }

  #wake(): void {
    this.#wakeReader?.();
    this.#wakeReader = undefined;
  }
}

function appendBytes(page: ByteBuffer, bytes: Buffer): void {
  page.append(bytes);
}

import type { Client, Connection } from 'pg';
import { identifier, literal } from '../sql.ts';
import { StreamedStatement } from '../streamed-statement.ts';
import { EPOCH } from './pgoutput.ts';

/** The tag of a keepalive. It is followed by the position that the server has sent, a time, and whether it wants a status. */
export const KEEPALIVE = 'k'.charCodeAt(0);
const STATUS = 'r'.charCodeAt(0);

/** Any other message is WAL data, in which a message of the plugin follows this many bytes. */
export const DATA_HEADER = 25;

const MAX_STATUS_INTERVAL = 10_000;

/** The connection of `pg` has this method, which its types leave out. */
type CopyingConnection = Connection & { sendCopyFromChunk(chunk: Buffer): void };

/**
 * A slot's stream, from the position that was confirmed last. Each message of its pages is WAL data or a keepalive. While
 * it is open, no other connection can have the slot.
 */
export class WalStream extends StreamedStatement {
  /** The position in the last keepalive. */
  #received = 0n;

  /** Resolves once the server has given it the slot. */
  static async open(client: Client, name: string, senderTimeout: number): Promise<WalStream> {
    const options = `proto_version '1', publication_names ${literal(identifier(name))}`;
    const started = new Promise<void>((resolve) =>
      client.connection.once('replicationStart', () => resolve()),
    );
    const stream = client.query(
      new WalStream(`START_REPLICATION SLOT ${identifier(name)} LOGICAL 0/0 (${options})`),
    );
    const failure = await Promise.race([started, stream.ended]);
    if (failure) throw failure;

    // A paused socket delivers no request for a status, so one is also sent unasked.
    const interval = Math.min(senderTimeout / 4 || MAX_STATUS_INTERVAL, MAX_STATUS_INTERVAL);
    const timer = setInterval(() => stream.#sendStatus(), interval);
    void stream.ended.then(() => clearInterval(timer));
    return stream;
  }

  /** Lets the server forget the transactions before this position. */
  confirm(position: bigint): void {
    this.#sendStatus(position);
    // Take the flushed position back at once, for the reason given below. The slot keeps it.
    this.#sendStatus();
  }

  override handleCopyData(message: { chunk: Buffer }): void {
    const { chunk } = message;
    if (chunk[0] === KEEPALIVE) {
      this.#received = chunk.readBigUInt64BE(1);
      if (chunk[17] === 1) this.#sendStatus();
    }
    super.handleCopyData(message);
  }

  /**
   * The usual status has no flushed position. The server takes a client that reports one for a possible synchronous
   * standby, and does not shut down until that client has flushed all that was sent. Either would make it wait for the lake.
   */
  #sendStatus(flushed = 0n): void {
    const status = Buffer.alloc(34);
    status[0] = STATUS;
    status.writeBigUInt64BE(this.#received, 1);
    status.writeBigUInt64BE(flushed, 9);
    status.writeBigInt64BE(BigInt(Date.now() - EPOCH) * 1000n, 25);
    (this.connection as CopyingConnection).sendCopyFromChunk(status);
  }
}

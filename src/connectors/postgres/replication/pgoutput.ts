// The messages of the plugin pgoutput, in version 1 of its protocol. That version sends only transactions that have
// committed, whole and in commit order. Each function takes the offset of a message's tag.

import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import { type Cells, UNCHANGED } from '../cells.ts';

const [BEGIN, COMMIT, RELATION, INSERT, UPDATE, DELETE, TRUNCATE, NEW_TUPLE] = Buffer.from('BCRIUDTN');

export const Tag = { BEGIN, COMMIT, RELATION, INSERT, UPDATE, DELETE, TRUNCATE };

/** The protocol counts microseconds from the start of 2000. */
export const EPOCH = Date.UTC(2000, 0, 1);

/** The columns that a table had when the changes that follow were made. */
export interface Relation {
  readonly columns: readonly { readonly name: string; readonly type: number; readonly isKey: boolean }[];
}

export interface Transaction {
  readonly id: number;
  /** Where its commit record starts. */
  readonly commitStart: bigint;
  /** When it committed, in milliseconds since 1970. */
  readonly time: number;
}

export function readBegin({ view }: ByteBuffer, at: number): Transaction {
  const time = EPOCH + Number(view.getBigInt64(at + 9) / 1000n);
  return { id: view.getUint32(at + 17), commitStart: view.getBigUint64(at + 1), time };
}

/** Where the transaction's commit record ends. */
export function readCommitEnd({ view }: ByteBuffer, at: number): bigint {
  return view.getBigUint64(at + 10);
}

/** The table of a relation, an insert, an update or a delete. */
export function readTableId({ view }: ByteBuffer, at: number): number {
  return view.getUint32(at + 1);
}

export function readTruncatedIds({ view }: ByteBuffer, at: number): number[] {
  return Array.from({ length: view.getUint32(at + 1) }, (_, index) => view.getUint32(at + 6 + 4 * index));
}

export function readRelation({ bytes, view }: ByteBuffer, start: number): Relation {
  let at = start + 5;
  function skip(size: number): number {
    at += size;
    return at - size;
  }
  function text(): string {
    const end = bytes.indexOf(0, at);
    return bytes.toString('utf8', skip(end + 1 - at), end);
  }

  // The schema, the name and the kind of replica identity.
  text();
  text();
  skip(1);
  const columns = Array.from({ length: view.getUint16(skip(2)) }, () => {
    const isKey = (bytes[skip(1)] & 1) === 1;
    const name = text();
    // The type's modifier follows its id.
    return { name, isKey, type: view.getUint32(skip(8)) };
  });
  return { columns };
}

/**
 * Reads an insert, an update or a delete. A tuple that it lacks gets no cells. An update has an old tuple only if its key
 * changed or is a large value, or under `REPLICA IDENTITY FULL`. That tuple then gives the unchanged values that it has.
 */
export function readChange(buffer: ByteBuffer, start: number, before: Cells, after: Cells): void {
  let at = start + 5;
  before.count = 0;
  after.count = 0;
  if (buffer.bytes[at] !== NEW_TUPLE) at = before.readTuple(buffer, at + 1);
  if (buffer.bytes[start] !== DELETE) after.readTuple(buffer, at + 1);

  for (let cell = 0; cell < Math.min(before.count, after.count); cell++) {
    if (after.starts[cell] !== UNCHANGED || before.starts[cell] < 0) continue;
    after.starts[cell] = before.starts[cell];
    after.ends[cell] = before.ends[cell];
  }
}

/** Whether an update has an old tuple. */
export function hasOldTuple({ bytes }: ByteBuffer, at: number): boolean {
  return bytes[at + 5] !== NEW_TUPLE;
}

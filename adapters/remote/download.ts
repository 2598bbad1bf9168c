import { ignore } from '../../src/core/async.ts';
import { LakesinkError } from '../../src/core/error.ts';
import type { ByteRange, OnEtag } from '../../src/core/storage.ts';
import type { Attempt } from './requests.ts';

export const PIECE_SIZE = 4 * 2 ** 20;
const MAX_PIECES_AHEAD = 4;

/** The response to one ranged request. */
export interface Piece {
  readonly chunks: readonly Uint8Array[];
  /** The size of the whole file. */
  readonly fileSize: number;
  readonly etag: string | undefined;
}

/**
 * Reads a file as a series of ranged requests, with more in flight the further the caller reads. Each is retried
 * separately, and a caller that pauses holds no socket.
 * `fetchPiece` returns `undefined` for a range that starts past the end (HTTP 416).
 */
export async function* download(
  url: string,
  range: ByteRange | undefined,
  onEtag: OnEtag | undefined,
  fetchPiece: (range: ByteRange) => Promise<Piece | undefined>,
): AsyncGenerator<Uint8Array> {
  const { start, end: wantedEnd } = range ?? { start: 0, end: Number.POSITIVE_INFINITY };
  const fetchFrom = (from: number): Promise<Piece | undefined> =>
    fetchPiece({ start: from, end: Math.max(from + 1, Math.min(from + PIECE_SIZE, wantedEnd)) });

  // An empty range still asks for a byte, to learn whether the file is there.
  let piece = await fetchFrom(start);
  if (piece === undefined || wantedEnd <= start) return;

  const { etag } = piece;
  if (etag !== undefined) onEtag?.(etag);
  const end = Math.min(wantedEnd, piece.fileSize);
  const ahead: Promise<Piece | undefined>[] = [];
  let position = start + PIECE_SIZE;
  try {
    for (let count = 1; ; count++) {
      for (; position < end && ahead.length < Math.min(count, MAX_PIECES_AHEAD); position += PIECE_SIZE) {
        const request = fetchFrom(position);
        request.catch(ignore);
        ahead.push(request);
      }
      yield* piece.chunks;
      if (ahead.length === 0) return;

      piece = await ahead.shift();
      if (piece === undefined || piece.etag !== etag) {
        const message = `${url} was replaced while it was being read. Read it again.`;
        throw new LakesinkError('STORAGE', message, { file: url, retryable: true });
      }
    }
  } finally {
    await Promise.allSettled(ahead);
  }
}

/** Reads a response's body as part of its attempt, so that a body which stalls or breaks off is retried. */
export async function receive(body: AsyncIterable<Uint8Array>, attempt: Attempt): Promise<Uint8Array[]> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of body) {
    chunks.push(chunk);
    attempt.progress();
  }
  return chunks;
}

/** The file's size in a `Content-Range` header, such as `bytes 0-9/120`. */
export function fileSizeIn(contentRange: string | undefined): number {
  const size = contentRange?.match(/\/(\d+)$/)?.[1];
  if (size === undefined) {
    throw new LakesinkError(
      'UNSUPPORTED',
      'The store, or a proxy in front of it, does not support ranged reads.',
    );
  }
  return Number(size);
}

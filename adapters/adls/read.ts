import { LakesinkError } from '../../src/core/error.ts';
import type { ByteRange } from '../../src/core/storage.ts';
import { download, fileSizeIn, type Piece, receive } from '../remote/download.ts';
import { RequestError } from '../remote/request-error.ts';
import type { Container } from './container.ts';
import { failedWith, missingPath } from './errors.ts';
import { isFolder } from './folder-marks.ts';

export function read(container: Container, path: string, range?: ByteRange): AsyncGenerator<Uint8Array> {
  return download(container.url(path), range, async (part) => {
    if (path === '') throw noFile(container, path);
    try {
      return await fetchPiece(container, path, part);
    } catch (error) {
      if (failedWith(error, missingPath)) throw noFile(container, path);
      if (!(error instanceof RequestError && error.status === 416)) throw error;
    }

    // Any range of an empty file is refused, and so is any of a folder.
    const blob = await container.head(path);
    if (blob === undefined || isFolder(blob)) throw noFile(container, path);
    if (blob.copyStatus === 'pending') throw stillCopying(container, path);

    // A copy or an upload may have ended between the two requests.
    const size = blob.contentLength ?? 0;
    if (size > part.start) return fetchPiece(container, path, part);
    if (size === 0 && (blob.copyStatus ?? 'success') !== 'success') throw copyFailed(container, path);
    return undefined;
  });
}

async function fetchPiece(container: Container, path: string, { start, end }: ByteRange): Promise<Piece> {
  const { copyStatus, ...piece } = await container.requests.run(async (attempt) => {
    const options = { abortSignal: attempt.signal, maxRetryRequests: 0 };
    const reply = await container.blob(path).download(start, end - start, options);
    const chunks = await receive(reply.readableStreamBody as AsyncIterable<Uint8Array>, attempt);
    return {
      chunks,
      fileSize: fileSizeIn(reply.contentRange),
      etag: reply.etag,
      copyStatus: reply.copyStatus,
    };
  });
  // A page blob has its full length from the start of a copy.
  if (copyStatus === 'pending') throw stillCopying(container, path);
  return piece;
}

function noFile(container: Container, path: string): LakesinkError {
  return new LakesinkError('NOT_FOUND', `There is no file at ${container.url(path)}.`);
}

function stillCopying(container: Container, path: string): LakesinkError {
  const message = `${container.url(path)} is still being copied. Read it when the copy has ended.`;
  return new LakesinkError('STORAGE', message, { retryable: true });
}

function copyFailed(container: Container, path: string): LakesinkError {
  const message = `${container.url(path)} is empty because the copy to it failed or was aborted. Copy it again.`;
  return new LakesinkError('STORAGE', message);
}

import fs from 'node:fs';
import { promisify } from 'node:util';
import { ignore } from '../../src/core/async.ts';
import { LakesinkError } from '../../src/core/error.ts';
import { type ByteRange, fileNotFound, type OnEtag } from '../../src/core/storage.ts';
import { withFile } from './disk.ts';
import { ignoreCodes, MISSING, rethrowAs } from './errors.ts';

const fstat = promisify(fs.fstat);
const read = promisify(fs.read);

/** Each chunk waits for four calls to the file system, so a read that has proved long takes larger chunks. */
const CHUNK_BYTES = 1024 * 1024;
const LARGE_CHUNK_BYTES = 3 * 1024 * 1024;
const LONG_READ_BYTES = 16 * 1024 * 1024;

// Without O_NONBLOCK, opening a pipe waits for its writer.
const READ = fs.constants.O_RDONLY | fs.constants.O_NONBLOCK;

interface Chunk {
  readonly bytes: Uint8Array;
  readonly stats: fs.Stats;
}

/** Reopens the file for each chunk, so that a slow or abandoned reader holds no descriptor. */
export async function* readFile(
  file: string,
  range?: ByteRange,
  onEtag?: OnEtag,
): AsyncGenerator<Uint8Array> {
  const start = range?.start ?? 0;
  const end = range?.end ?? Number.POSITIVE_INFINITY;
  let position = start;

  function readNext(): Promise<Chunk> {
    const isLong = position - start >= LONG_READ_BYTES;
    return readChunk(file, position, Math.min(end, position + (isLong ? LARGE_CHUNK_BYTES : CHUNK_BYTES)));
  }

  let chunk: Chunk | undefined = await readNext();
  const first = chunk.stats;
  onEtag?.(etagOf(first));

  while (chunk && chunk.bytes.length > 0) {
    position += chunk.bytes.length;
    // The next chunk is read while the caller works on this one.
    const next = position < Math.min(end, first.size) ? readNext() : undefined;
    next?.catch(ignore);
    yield chunk.bytes;

    chunk = await next;
    if (chunk && etagOf(chunk.stats) !== etagOf(first)) {
      const message = `${file} changed while it was read. Read it again when its writer has finished.`;
      throw new LakesinkError('STORAGE', message, { file, retryable: true });
    }
  }
}

function etagOf({ size, mtimeMs }: fs.Stats): string {
  return `${size} ${mtimeMs}`;
}

async function readChunk(file: string, start: number, end: number): Promise<Chunk> {
  const chunk = await withFile(file, READ, async (descriptor) => {
    const stats = await fstat(descriptor);
    if (stats.isDirectory()) return undefined;
    if (!stats.isFile()) {
      const message = `${file} is a pipe or a device. Pass its bytes as a stream instead.`;
      throw new LakesinkError('STORAGE', message, { file });
    }

    const length = Math.max(0, Math.min(end, stats.size) - start);
    const { buffer, bytesRead } = await read(descriptor, Buffer.allocUnsafeSlow(length), 0, length, start);
    return { bytes: buffer.subarray(0, bytesRead), stats };
  })
    .catch(ignoreCodes([...MISSING, 'EISDIR']))
    .catch(rethrowAs('read', file));

  if (!chunk) throw fileNotFound(file);
  return chunk;
}

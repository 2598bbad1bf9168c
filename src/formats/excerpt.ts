import type { ByteRange } from '../core/storage.ts';
import type { Excerpt, InputFile } from './format.ts';

/** A file that reads from memory any range that lies within one excerpt. */
export function withExcerpts(file: InputFile, excerpts: readonly Excerpt[]): InputFile {
  async function* read(range?: ByteRange): AsyncIterable<Uint8Array> {
    const from = range?.start ?? 0;
    const to = Math.min(range?.end ?? file.size, file.size);
    const held = excerpts.find(({ start, bytes }) => start <= from && to <= start + bytes.length);
    if (held) yield held.bytes.subarray(from - held.start, to - held.start);
    else yield* file.read(range);
  }
  return { ...file, read };
}

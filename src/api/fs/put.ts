import { LakesinkError, quote } from '../../core/error.ts';
import { concatenate, type Location } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';

export async function put(
  { storage, path, url }: Location,
  contents: unknown,
  overwrite: boolean,
): Promise<void> {
  const bytes = bytesOf(contents);
  const existing = await storage.stat(path);
  if (existing?.isFolder) throw new LakesinkError('ALREADY_EXISTS', `${url} is a folder. Name a file in it.`);

  if (overwrite || !existing) {
    if (await storage.put(path, bytes, { ifAbsent: !overwrite })) return;
    // After a lost reply, the file that is in the way is our own.
    const found = await concatenate(storage.read(path, { start: 0, end: bytes.length + 1 }));
    if (found.equals(bytes)) return;
  }
  throw new LakesinkError('ALREADY_EXISTS', `${url} exists. Pass { overwrite: true } to replace it.`);
}

function bytesOf(contents: unknown): Uint8Array {
  if (typeof contents === 'string') return Buffer.from(contents);
  if (contents instanceof Uint8Array) return contents;
  throw invalidOption(`fs.put takes text or bytes, not ${quote(typeof contents)}.`);
}

import { once } from 'node:events';
import bytes from 'bytes';
import ms from 'ms';
import { printable } from '../api/frame/printable.ts';
import { formatTable } from '../api/frame/show.ts';
import { counted } from '../core/error.ts';
import { parentOf } from '../core/path.ts';
import type { WriteResult } from '../operations/job.ts';

const MAX_NAMED_FOLDERS = 3;

/** Writes data to stdout, and waits if the reader is slow. */
export async function print(data: string | Uint8Array): Promise<void> {
  if (!process.stdout.write(data)) await once(process.stdout, 'drain');
}

/** Writes a message to stderr. */
export function tell(message: string): void {
  console.error(printable(message));
}

export function warn(...warnings: string[]): void {
  for (const warning of warnings) tell(`Warning: ${warning}`);
}

/** JSON on one line, with no control characters. */
export function jsonText(value: unknown): string {
  const json = JSON.stringify(value, (_, item) => (typeof item === 'bigint' ? String(item) : item));
  // Control characters that JSON does not escape occur only in strings, where `\uXXXX` means the same.
  return printable(json);
}

export function printJson(value: unknown): Promise<void> {
  return print(`${jsonText(value)}\n`);
}

export function printTable(names: readonly string[], rows: readonly (readonly string[])[]): Promise<void> {
  return print(formatTable(names, rows, { truncate: false }));
}

export function sizeText(size: number): string {
  return bytes.format(size, { decimalPlaces: 1, unitSeparator: ' ' }) ?? '';
}

/** Such as `3 days`. It is at least a second, since the store's clock may be ahead of ours. */
export function timeSince(time: Date): string {
  const seconds = Math.max(1, Math.round((Date.now() - time.getTime()) / 1000));
  return ms(seconds * 1000, { long: true });
}

/** Prints `headline`, then the job's replaced files, rejected rows and warnings. */
export async function summarise(result: WriteResult, headline: string, json = false): Promise<void> {
  const { status, rejected, replaced, warnings } = result;
  const isDryRun = status === 'dry-run';

  if (json) await printJson(result);
  else tell(headline);
  if (!json && replaced.length > 0) {
    const size = replaced.reduce((sum, file) => sum + file.bytes, 0);
    tell(
      `${isDryRun ? 'Would replace' : 'Replaced'} ${counted(replaced.length, 'file')} (${sizeText(size)})${describeFolders(replaced)}.`,
    );
  }
  if (rejected > 0)
    tell(`${isDryRun ? 'Would send' : 'Sent'} ${counted(rejected, 'row')} to the dead letters.`);
  warn(...warnings);
}

/** Names the folders of these files, so that a user can check what a backfill replaces. */
function describeFolders(files: readonly { path: string }[]): string {
  const folders = [...new Set(files.map((file) => parentOf(file.path)))]
    .filter((folder) => folder !== '')
    .sort();
  if (folders.length === 0) return '';
  if (folders.length <= MAX_NAMED_FOLDERS) return ` in ${folders.join(', ')}`;
  return ` in ${counted(folders.length, 'folder')}, from ${folders[0]} to ${folders.at(-1)}`;
}

/** Writes users' data: unchanged to a pipe or a file, and with control characters escaped to a terminal. */
export function printData(data: string | Buffer): Promise<void> {
  return print(process.stdout.isTTY ? data.toString().replace(/[^\n]+/g, printable) : data);
}

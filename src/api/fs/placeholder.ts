// While a table is copied or moved, one commit file of its log is a placeholder: a sentence instead of JSON. Every reader
// of that log fails on it, so none reads half of the table, mistakes its files for a plain folder, or commits to it.

import { concatenate, type Location } from '../../core/location.ts';
import { joinPath, nameOf } from '../../core/path.ts';
import type { Storage } from '../../core/storage.ts';
import { JOURNAL, type Log } from '../../files/table-kind.ts';
import { NOTE_PREFIX } from '../../table/errors.ts';

const PREFIX = Buffer.from(NOTE_PREFIX);

export interface Placeholder {
  readonly path: string;
  readonly bytes: Buffer;
}

function placeholder({ kind, root }: Log, version: bigint, text: string): Placeholder {
  const digits = String(version).padStart(20, '0');
  return {
    path: joinPath(root, kind.folder, kind === JOURNAL ? `_${digits}.state` : `${digits}.json`),
    bytes: Buffer.concat([PREFIX, Buffer.from(` ${text}\n`)]),
  };
}

/** The version in the name of a Delta commit or of a journal's record. */
function versionAt(path: string): bigint {
  return BigInt(nameOf(path).replace(/\D/g, ''));
}

/**
 * Takes the place of version 0, or of the commit at the path `inPlaceOf`, while a table is copied. It names the source,
 * so that only the same copy can resume. In a journal, whose readers take only the newest record, it blocks them until
 * it is replaced or a later record is copied.
 */
export function copyPlaceholder(log: Log, from: Location, inPlaceOf?: string): Placeholder {
  const source = from.storage.url(from.path);
  const version = inPlaceOf === undefined ? 0n : versionAt(inPlaceOf);
  return placeholder(
    log,
    version,
    `is copying this table from ${source}. If that has stopped, run it again.`,
  );
}

/** Takes the version after the newest, in a table that has been copied and is about to be removed. */
export function movePlaceholder(log: Log, to: Location): Placeholder {
  const next = versionAt(log.commits[log.commits.length - 1]) + 1n;
  return placeholder(log, next, `has moved this table to ${to.storage.url(to.path)}. Remove what is left.`);
}

export async function isPlaceholder(storage: Storage, path: string): Promise<boolean> {
  return (await concatenate(storage.read(path, { start: 0, end: PREFIX.length }))).equals(PREFIX);
}

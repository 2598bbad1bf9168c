// Decides whether a partitioned table must be copied again. The stream does not show the rows that a partition brings
// when it is attached, or takes away when it is detached.

import type { Client } from 'pg';
import { run } from '../sql.ts';
import type { CatalogPart, CatalogTable } from './catalog.ts';

/**
 * Before this release a stream remembers that a table is not published, also after the table has become a partition of
 * one that is. Only a change to a publication makes it look again.
 */
export const NOTICES_ATTACH = 150_000;

/**
 * Whether `p` was created as a partition. Attaching a table updates the rows of all its columns in the catalog, so one
 * that is still from the command that created the table shows this.
 */
const CREATED_AS_PARTITION_SQL = `
  SELECT FROM pg_attribute a JOIN pg_depend created ON created.classid = 'pg_type'::regclass AND created.objid = p.reltype
  WHERE a.attrelid = p.oid AND a.attinhcount > 0 AND a.xmin = created.xmin AND a.cmin = created.cmin`;

/** A table whose file node is no longer its id has been truncated or rewritten. */
const BEGAN_EMPTY_SQL = `
  SELECT FROM pg_class p WHERE p.oid = ANY ($1::oid[]) AND p.relfilenode IN (0, p.oid) AND (
    EXISTS (${CREATED_AS_PARTITION_SQL})
    OR p.relkind = 'r' AND pg_relation_size(p.oid) = 0 AND current_setting('server_version_num')::int >= ${NOTICES_ATTACH}
  )`;

/** Whether the stream has every row of these new partitions, since each was created as one or is still empty. */
export async function bringNoRows(client: Client, partitions: readonly CatalogPart[]): Promise<boolean> {
  if (partitions.length === 0) return true;
  const found = await run(client, BEGAN_EMPTY_SQL, [partitions.map(({ oid }) => oid)]);
  return found.length === partitions.length;
}

/**
 * Whether each partition that was written is attached, and has been since before the transaction that first wrote it.
 * Otherwise the rows may have left it again, which the stream does not show.
 */
export function stayedAttached(
  { parts, nextTransaction }: CatalogTable,
  firstWriters: ReadonlyMap<number, number>,
): boolean {
  const attachers = new Map(parts.map(({ oid, attachedBy }) => [oid, Number(attachedBy)]));
  return [...firstWriters].every(([partition, writer]) => {
    const attacher = attachers.get(partition);
    if (attacher === undefined) return false;

    // Transaction ids have 32 bits and wrap around, so ages are compared. The attacher may be of any age. The writer's
    // age is negative if the catalog was read before its commit became visible.
    const attacherAge = (nextTransaction - attacher) >>> 0;
    const writerAge = (nextTransaction - writer) | 0;
    return attacherAge > writerAge;
  });
}

// The tables that cannot be replicated, and the way out for each.

import { LakesinkError, quote } from '../../../core/error.ts';
import { invalidOption } from '../../../core/options.ts';
import { identifier } from '../sql.ts';
import type { CatalogPart, CatalogTable } from './catalog.ts';
import type { Server } from './server.ts';

/** From this release on, PostgreSQL blocks updates if a replica identity has a generated column that is not published. */
const BLOCKS_GENERATED_IDENTITY = 180_000;

/**
 * Why the table must not be in a publication, if it must not. In most of these cases PostgreSQL would refuse every
 * update and delete of it. In the others some changes would not be sent.
 */
export function whyUnpublishable(table: CatalogTable, server: Server): LakesinkError | undefined {
  const problems = [table, ...table.parts].map((part) => problemOfPart(part, table, server));
  const problem = problems.find(Boolean) ?? problemOfKey(table);
  return problem === undefined ? undefined : new LakesinkError('UNSUPPORTED', problem, { option: 'tables' });
}

function problemOfPart(part: CatalogPart, table: CatalogTable, { version }: Server): string | undefined {
  const { title, kind, persistence, identity, key } = part;
  const blocks = 'so a publication would block its updates and deletes';
  const useKey = `Run: ALTER TABLE ${title} REPLICA IDENTITY DEFAULT;`;

  if (kind !== 'r' && kind !== 'p')
    return `${title} is no plain table, so its changes are not logged. Load it with query().`;
  if (persistence !== 'p')
    return `${title} is unlogged, so its changes are not sent. Run: ALTER TABLE ${title} SET LOGGED;`;
  if (identity === 'n') return `${title} has REPLICA IDENTITY NOTHING, ${blocks}. ${useKey}`;
  if (identity === 'i' && !key)
    return `The index of the replica identity of ${title} is gone, ${blocks}. ${useKey}`;
  if (!key) {
    const reason = identity === 'f' ? 'so its rows cannot be told apart' : blocks;
    return `${title} has no primary key, ${reason}. Run: ALTER TABLE ${title} ADD PRIMARY KEY (…); or load it with query().`;
  }
  if (part.isKeyDeferrable) {
    const reason = identity === 'f' ? 'so two rows may have one key for a moment' : blocks;
    return `The primary key of ${title} is deferrable, ${reason}. Make it again without DEFERRABLE, or load it with query().`;
  }
  if (identity !== 'f' && table.key?.some((name) => !key.includes(name)))
    return `The replica identity of ${title} lacks a column of the key of ${table.title}. ${useKey}`;
  if (
    identity === 'f' &&
    version >= BLOCKS_GENERATED_IDENTITY &&
    table.columns.some(({ isGenerated }) => isGenerated)
  )
    return `${title} has REPLICA IDENTITY FULL and a generated column, ${blocks}. ${useKey}`;
  return undefined;
}

function problemOfKey({ title, key, columns }: CatalogTable): string | undefined {
  const generated = columns.find(({ name, isGenerated }) => isGenerated && key?.includes(name));
  return (
    generated &&
    `The key of ${title} has the generated column ${quote(generated.name)}, which is not sent. Load it with query().`
  );
}

export function checkPrivileges(table: CatalogTable, { role }: Server): void {
  const { title } = table;
  const grantee = identifier(role);
  const refuse = (message: string): never => {
    throw new LakesinkError('ACCESS_DENIED', message);
  };

  if (!table.isReadable) {
    const grants = `GRANT USAGE ON SCHEMA ${table.schema} TO ${grantee}; GRANT SELECT ON ${title} TO ${grantee};`;
    refuse(`Role ${grantee} may not read ${title}. Run: ${grants}`);
  }
  if (!table.isOwned && table.membership === null)
    refuse(`Only the owner of ${title} may publish it. Run: GRANT ${table.owner} TO ${grantee};`);
  if (table.hidesRows)
    refuse(
      `Row security may hide rows of ${title} from role ${grantee}. Run: ALTER ROLE ${grantee} BYPASSRLS;`,
    );
}

/** A partition's changes are sent as those of the highest table that is published. */
export function checkDistinct(tables: readonly CatalogTable[]): void {
  const owners = new Map<number, CatalogTable>();
  for (const table of tables) {
    for (const { oid, title } of table.parts) {
      const other = owners.get(oid);
      owners.set(oid, table);
      if (!other) continue;
      const message = `In tables, both ${other.title} and ${table.title} hold the rows of ${title}. Take one out.`;
      throw invalidOption(message, { option: 'tables' });
    }
  }
}

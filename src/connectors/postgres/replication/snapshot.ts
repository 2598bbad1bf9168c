import type { Client } from 'pg';
import { hasState, literal, run, SQLSTATE } from '../sql.ts';
import type { CatalogTable } from './catalog.ts';
import type { Connections } from './connections.ts';
import { exportSnapshot } from './slot.ts';

/** A transaction that sees the database at one position. */
export class Snapshot {
  readonly client: Client;
  readonly position: bigint;

  private constructor(client: Client, position: bigint) {
    this.client = client;
    this.position = position;
  }

  static async take(connections: Connections, role: string): Promise<Snapshot> {
    const client = await connections.forSql();
    const exporter = await connections.forReplication(role);
    const { snapshot, position } = await exportSnapshot(exporter);
    await run(
      client,
      `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT ${literal(snapshot)}; SAVEPOINT unlocked`,
    );
    connections.close(exporter);
    return new Snapshot(client, position);
  }

  /** Makes DDL on the table wait until `unlock`. Writers do not wait. It gives false if no table has the name any longer. */
  async lock({ title }: CatalogTable): Promise<boolean> {
    try {
      await run(this.client, `LOCK ${title} IN ACCESS SHARE MODE`);
      return true;
    } catch (error) {
      if (hasState(error, SQLSTATE.undefinedTable)) return false;
      throw error;
    }
  }

  async unlock(): Promise<void> {
    await run(this.client, 'ROLLBACK TO unlocked');
  }
}

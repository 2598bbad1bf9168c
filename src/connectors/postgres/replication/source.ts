import type { Client } from 'pg';
import { type CatalogTable, noSuchTable, readTables, sqlName } from './catalog.ts';
import { checkDistinct, checkPrivileges, whyUnpublishable } from './checks.ts';
import { Definition } from './definition.ts';
import { NOTICES_ATTACH } from './partitions.ts';
import type { Replication, Target } from './replication.ts';
import type { Server } from './server.ts';
import { publishExactly, unpublish } from './slot.ts';

export type Definitions = ReadonlyMap<Target, Definition>;

/** The fields of a `CatalogTable` that change with no DDL. */
const CHANGES_WITHOUT_DDL = ['estimatedRows', 'nextTransaction'];

export function tablesOf(definitions: Definitions): CatalogTable[] {
  return Array.from(definitions.values(), ({ table }) => table);
}

/** Reads the definitions of the replicated tables, and keeps the publication in step with them. */
export class SourceTables {
  readonly #client: Client;
  readonly #replication: Replication;
  readonly #server: Server;

  constructor(client: Client, replication: Replication, server: Server) {
    this.#client = client;
    this.#replication = replication;
    this.#server = server;
  }

  /** The definitions of all tables. Throws if one cannot be replicated. */
  async read(): Promise<Definitions> {
    const { name, targets } = this.#replication;
    const found = await this.#catalogOf(targets);
    const tables = found.filter((table) => table !== undefined);

    // DDL may have made a table unfit since it was published, and the publication may be blocking its updates now.
    const unfit = tables.filter((table) => whyUnpublishable(table, this.#server));
    await unpublish(
      this.#client,
      name,
      unfit.filter(({ membership }) => membership !== null),
    );
    if (unfit.length > 0) throw whyUnpublishable(unfit[0], this.#server);

    const missing = found.indexOf(undefined);
    if (missing >= 0) throw noSuchTable(sqlName(targets[missing].name));
    checkDistinct(tables);
    for (const table of tables) checkPrivileges(table, this.#server);

    const definitions = targets.map(
      (target, index) => [target, new Definition(tables[index], target.choice)] as const,
    );
    for (const warning of definitions.flatMap(([, { warnings }]) => warnings))
      this.#replication.warnOnce(warning);
    return new Map(definitions);
  }

  /** Like `read`, after making the publication hold exactly these tables. Only the holder of the slot may call it. */
  async publish(): Promise<Definitions> {
    for (;;) {
      const definitions = await this.read();
      const { hasChanged, dropped } = await publishExactly(
        this.#client,
        this.#replication.name,
        tablesOf(definitions),
      );
      for (const title of dropped)
        this.#replication.warn(
          `${title} is not among the tables, so it is no longer replicated. If it returns, it is copied again.`,
        );
      if (!hasChanged) return definitions;
    }
  }

  /** Like `publish`, before these tables are copied. On PostgreSQL 14 it publishes the partitioned ones anew: see `NOTICES_ATTACH`. */
  async publishForCopy(targets: readonly Target[]): Promise<Definitions> {
    if (this.#server.version < NOTICES_ATTACH) {
      const tables = (await this.#catalogOf(targets)).filter((table) => table !== undefined);
      const partitioned = tables.filter(({ kind, membership }) => kind === 'p' && membership !== null);
      await unpublish(this.#client, this.#replication.name, partitioned);
    }
    return this.publish();
  }

  /** Whether no DDL has touched the table since this definition was read. */
  async isCurrent(target: Target, { table }: Definition): Promise<boolean> {
    const [now] = await this.#catalogOf([target]);
    const outline = (value: unknown): string =>
      JSON.stringify(value, (name, inner) => (CHANGES_WITHOUT_DDL.includes(name) ? undefined : inner));
    return outline(now) === outline(table);
  }

  #catalogOf(targets: readonly Target[]): Promise<(CatalogTable | undefined)[]> {
    return readTables(
      this.#client,
      targets.map(({ name }) => name),
      this.#replication.name,
    );
  }
}

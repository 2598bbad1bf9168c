// delta-rs judges the tables that a replication leaves after it was killed again and again.
import { describe, test } from 'vitest';
import { KINDS_OF_DDL, replicateWithKills } from '../connectors/postgres/workload.ts';
import { isMissing } from '../support/emulators.ts';
import { storeNamed } from '../support/stores.ts';
import { useDeltaRs } from './delta/delta-rs.ts';

const deltaRs = useDeltaRs();

describe.skipIf(isMissing('postgres'))('delta-rs', () => {
  // An even seed has deletion vectors.
  test.for([
    ['local', 3],
    ['minio', 4],
  ])('reads the rows of PostgreSQL from tables on %s, with seed %i', ([name, seed], { skip }) => {
    const store = storeNamed(name);
    if (store.skip) skip();
    return replicateWithKills(store, { seed, rounds: 4, ddlPerRound: KINDS_OF_DDL / 2, read: deltaRs.query });
  });
});

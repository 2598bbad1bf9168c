import { describe, test } from 'vitest';
import { isMissing } from '../../support/emulators.ts';
import { isFullRun } from '../../support/full-run.ts';
import { storeNamed } from '../../support/stores.ts';
import { KINDS_OF_DDL, replicateWithKills } from './workload.ts';

const PLANS = isFullRun
  ? [1, 2].map((seed) => ({ seed, rounds: KINDS_OF_DDL, ddlPerRound: 2 }))
  : [{ seed: 1, rounds: 2, ddlPerRound: KINDS_OF_DDL }];

for (const store of (isFullRun ? ['local', 'minio'] : ['local']).map(storeNamed)) {
  describe.skipIf(store.skip || isMissing('postgres'))(`on ${store.name}`, () => {
    test.each(PLANS)(
      'each table ends equal to its source however often replicate is killed, with seed $seed',
      { timeout: 600_000 },
      (plan) => replicateWithKills(store, plan),
    );
  });
}

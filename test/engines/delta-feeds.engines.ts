// delta-rs judges what `changes()` reads in the feeds that other engines wrote.
import { isDeepStrictEqual } from 'node:util';
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { sharedIsMissing } from '../support/shared.ts';
import { linesOf, schemaOf } from '../table/delta/changing-model.ts';
import { sharedTable, sharedTables } from '../table/delta/reading-support.ts';
import { useDeltaRs } from './delta/delta-rs.ts';

const deltaRs = useDeltaRs();

const feeds = sharedTables.filter(
  ({ configuration }) => configuration?.['delta.enableChangeDataFeed'] === 'true',
);

/** delta-rs 1.5 ignores deletion vectors in a feed. So the changes are found from its rows of each version, which are distinct. */
async function feedByVersions({ name, oldestVersion, latestVersion }) {
  const feed = [];
  let before = [];
  for (let version = oldestVersion; version <= latestVersion; version++) {
    const rows = await deltaRs.query(sharedTable(name), undefined, version);
    const changes = (_change_type, own, others) =>
      own
        .filter((row) => !others.some((other) => isDeepStrictEqual(row, other)))
        .map((row) => ({ ...row, _change_type, _commit_version: version }));
    feed.push(...changes('delete', before, rows), ...changes('insert', rows, before));
    before = rows;
  }
  return feed;
}

describe.skipIf(sharedIsMissing)('changes() gives what delta-rs reads', () => {
  test.each(feeds)('in $name', async (about) => {
    const { name, oldestVersion, configuration } = about;
    const folder = sharedTable(name);
    const schema = await schemaOf(folder);
    schema.fields.push({ name: '_commit_version', type: 'long' });

    const theirs =
      configuration['delta.enableDeletionVectors'] === 'true'
        ? await feedByVersions(about)
        : await deltaRs.run('changes', folder, oldestVersion);
    const ours = await dataset(folder)
      .changes({ after: oldestVersion - 1 })
      .collect();
    expect(ours.length).toBeGreaterThan(1);
    expect(linesOf(ours, schema)).toEqual(linesOf(theirs, schema));
  });
});

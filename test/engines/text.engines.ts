import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { tempFolder } from '../support/temp.ts';
import { useEngines } from './engines.ts';

const engines = useEngines();
const VALUES = [
  'plain',
  'say "hi", ok',
  '"',
  'C:\\temp\\',
  'a\\\\b, \\"c',
  ' padded ',
  '#1',
  'größe\t東',
  null,
];
const ROWS = VALUES.map((text, id) => ({ id, text }));

test.each([
  ['csv', { csv: { dialect: 'spark', header: false } }],
  ['json', {}],
])('Spark reads our gzipped %s with no options, and we read its copy', async (format, options) => {
  const [ours, theirs] = [tempFolder(), `${tempFolder()}/copy`];
  await dataset(ours, { format, compression: 'gzip', ...options }).write(ROWS);

  const view = `CREATE OR REPLACE TEMPORARY VIEW ours (id long, text string) USING ${format} OPTIONS (path '${ours}')`;
  expect(await engines.spark(view, 'SELECT * FROM ours ORDER BY id')).toEqual(ROWS);

  // Spark trims what it writes as CSV unless told not to.
  const settings = 'header true, ignoreLeadingWhiteSpace false, ignoreTrailingWhiteSpace false';
  await engines.spark(
    `INSERT OVERWRITE DIRECTORY '${theirs}' USING ${format} OPTIONS (${settings}) SELECT * FROM ours`,
  );
  expect(await dataset(theirs).read().collect()).toEqual(ROWS);
});

import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dataset } from '../../../src/index.ts';
import { actionsOf, commitsOf } from '../../support/delta-judge.ts';
import { tempFolder } from '../../support/temp.ts';

export const APPEND = { mode: 'append' };

export const newTable = (options = {}) => dataset(`${tempFolder()}/t`, { format: 'delta', ...options });

export const field = (name, type, more = {}) => ({ name, type, nullable: true, metadata: {}, ...more });

/** Commits these actions as another engine would. */
export function commitAsOther(folder, ...actions) {
  mkdirSync(`${folder}/_delta_log`, { recursive: true });
  const version = readdirSync(`${folder}/_delta_log`).filter((name) => /^\d{20}\.json$/.test(name)).length;
  const lines = actions.map((action) => `${JSON.stringify(action)}\n`);
  writeFileSync(`${folder}/_delta_log/${String(version).padStart(20, '0')}.json`, lines.join(''));
}

/** An empty table that another engine made, with these writer features. */
export function tableWith({
  features = [],
  configuration = {},
  fields = [field('id', 'long')],
  partitionColumns = [],
  actions = [],
}) {
  const folder = tempFolder();
  const metaData = {
    id: 'theirs',
    format: { provider: 'parquet', options: {} },
    schemaString: JSON.stringify({ type: 'struct', fields }),
    partitionColumns,
    configuration,
  };
  const protocol = { minReaderVersion: 1, minWriterVersion: 7, writerFeatures: features };
  commitAsOther(folder, ...actions, { protocol }, { metaData });
  return dataset(folder);
}

export const VECTORS = { 'delta.enableDeletionVectors': 'true' };
export const FEED = { 'delta.enableChangeDataFeed': 'true' };

/** The actions of one kind in a table's newest commit. */
export const last = ({ url }, kind) => actionsOf(commitsOf(url).at(-1), kind);

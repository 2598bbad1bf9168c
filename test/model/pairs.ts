// Tracks which features have met. Two meet when a step that succeeds uses one on a table that has met the other.
import { DAY } from './state.ts';

const PLAIN = ['parquet', 'csv', 'json', 'bucketBy'];
const NEVER_DELTA = ['csv', 'json', 'bucketBy'];

const DELTA = [
  ...['delta', 'vectors', 'feed', 'mapping', 'appendOnly', 'alter properties', 'alter comment'],
  ...['convertToDelta', 'restore', 'vacuum', 'asOf', 'changes'],
  ...['restore of the target', 'convertToDelta of the target'],
];

const ANYWHERE = [
  ...['partitionBy', 'time rule', 'sortBy', 'new partitions', 'remembered deletes'],
  ...['inferred types', 'two columns in latestBy', 'range', 'abandon'],
  ...['append', 'error', 'ignore', 'overwrite', 'overwritePartitions', 'replaceWhere', 'upsert'],
  ...['write', 'writer', 'sink', 'beginJob', 'newFilesOnly', 'update', 'delete', 'read where'],
  ...[
    'alter add',
    'alter drop',
    'alter rename',
    'alter types',
    'alter sortBy',
    'compact',
    'maintain',
    'repair',
  ],
  ...['copy by overwrite', 'copy by append', 'copy by append with skip'],
  ...['copy by upsert', 'copy by upsert with skip', 'copy by upsert with apply'],
  // These came between two runs of the copy.
  ...['alter of the source', 'restore of the source', 'maintain of the source'],
  ...['alter of the target', 'maintain of the target'],
];

const OPTIONS = [
  ...['latestBy', 'deleteWhen', 'missingColumns', 'existingRows', 'missingRows', 'within'],
  ...['idempotencyKey', 'offsets', 'mergeSchema', 'deadLetter', 'ifUnchangedSince', 'maxRecordsPerFile'],
  ...['validate', 'changedFiles'],
  ...['userMetadata', 'dryRun', 'force', 'forgetKeysOlderThan', 'forgetDeletesOlderThan'],
];

const FEATURES = [...PLAIN, ...DELTA, ...ANYWHERE, ...OPTIONS];

/** A call between two runs of the copy is a pair already. It must meet each kind of copy, and remembered deletes. */
function isWanted(a, b) {
  const isBetweenRuns = (feature) => feature.includes(' of the ');
  const concernsCopy = (feature) => feature.startsWith('copy by') || feature === 'remembered deletes';
  return (!isBetweenRuns(a) || concernsCopy(b)) && (!isBetweenRuns(b) || concernsCopy(a));
}

function mayMeet(a, b) {
  const areFormats = [a, b].every((feature) => ['parquet', 'csv', 'json'].includes(feature));
  const clash = (first, second) => NEVER_DELTA.includes(first) && DELTA.includes(second);
  return !areFormats && !clash(a, b) && !clash(b, a);
}

function standingFeatures({ state, traits }) {
  const has = {
    [traits.format]: true,
    vectors: traits.vectors,
    feed: traits.feed,
    appendOnly: traits.appendOnly,
    mapping: state.isMapped,
    bucketBy: traits.buckets,
    partitionBy: state.partitionBy.includes('shop'),
    'time rule': state.partitionBy.includes(DAY.key),
    sortBy: state.sortBy.length > 0,
    'two columns in latestBy': state.latestBy.length > 1,
    'remembered deletes': Object.keys(state.deletes).length > 0,
  };
  return Object.keys(has).filter((feature) => has[feature]);
}

export class Pairs {
  #met = new Set();

  note({ copy }, table, step) {
    const options = OPTIONS.filter((name) => name in step.options);
    if (step.infersTypes) options.push('inferred types');
    // A dry run leaves nothing for a later step to meet.
    const own = step.options.dryRun ? ['dryRun'] : [...step.features, ...options];
    const used = [...own, ...standingFeatures(table)];

    if (step.between && !step.options.dryRun) copy.between.add(`${step.between} of the ${table.label}`);
    if (step.isCopy && !step.options.dryRun) {
      if (step.continues) used.push(...copy.between);
      copy.between.clear();
    }

    for (const feature of used) table.met.add(feature);
    for (const a of used) for (const b of table.met) this.#met.add(`${a} + ${b}`).add(`${b} + ${a}`);
  }

  /** The pairs that may meet and have not. */
  missing() {
    return FEATURES.flatMap((a, at) =>
      FEATURES.slice(at + 1)
        .filter((b) => mayMeet(a, b) && isWanted(a, b))
        .map((b) => `${a} + ${b}`),
    ).filter((pair) => !this.#met.has(pair));
  }
}

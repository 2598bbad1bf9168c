// A dataset, with the model of each of its versions.
import { dataset, day } from '../../src/index.ts';
import { DAY, nameOf, newState, setPartitions } from './state.ts';

export const PROPERTIES = {
  vectors: ['delta.enableDeletionVectors', 'true'],
  feed: ['delta.enableChangeDataFeed', 'true'],
  appendOnly: ['delta.appendOnly', 'true'],
  mapping: ['delta.columnMapping.mode', 'name'],
};

export const PARTITIONS = [[], [], ['shop'], [DAY.key], [DAY.key, 'shop']];

export function toPartitionBy(state, keys) {
  return keys.map((key) =>
    key === DAY.key ? day(nameOf(state, 'at'), { as: DAY.name }) : nameOf(state, key),
  );
}

export class Table {
  /**
   * For a Delta table, each version's `state`, and what `history.ts` needs to know of its commit. One that `isErasable`
   * cannot be read after a forced clean-up.
   */
  versions = [];
  /** The newest version at the last forced vacuum or `maintain`. */
  cleanedAt = -1;
  exists = false;
  version = undefined;
  /** The last version that may have changed rows. */
  changedAt = undefined;
  /** The rows at each version since it got its format. */
  rowsByVersion = new Map();
  /** The features that it has met so far. */
  met = new Set();
  /** The sink that stays open from step to step, with its options. */
  sink = undefined;
  /** The files that `newFilesOnly` has been given. */
  landed = [];
  #dice;
  #firstOptions;
  #lasting;

  /** Its `traits` are what a restore leaves alone. */
  constructor(label, url, dice, format) {
    const isDelta = format === 'delta';
    const state = newState();
    setPartitions(state, dice.pick(PARTITIONS));
    state.sortBy = dice.pick([[], [], ['rev'], ['id', 'rev']]);
    state.latestBy = dice.pick([['rev'], ['rev'], ['rev', 'seq']]);
    state.isMapped = isDelta && dice.oneIn(3);

    this.label = label;
    this.url = url;
    this.state = state;
    this.traits = {
      format,
      vectors: isDelta && dice.oneIn(2),
      feed: isDelta && dice.oneIn(2),
      appendOnly: isDelta && dice.oneIn(6),
      buckets: !isDelta && dice.oneIn(4),
    };
    this.#dice = dice;
    this.#lasting = dataset(url);

    const enabled = { ...this.traits, mapping: state.isMapped };
    const properties = Object.keys(PROPERTIES).flatMap((name) => (enabled[name] ? [PROPERTIES[name]] : []));
    this.#firstOptions = {
      format,
      partitionBy: toPartitionBy(state, state.partitionBy),
      ...(state.sortBy.length > 0 && { sortBy: state.sortBy }),
      ...(this.traits.buckets && { bucketBy: { count: 2, columns: 'seq' } }),
      ...(isDelta && { properties: { ...Object.fromEntries(properties), 'delta.checkpointInterval': '7' } }),
    };
  }

  get isOnDisk() {
    return !this.url.startsWith('memory:');
  }

  get isDelta() {
    return this.traits.format === 'delta';
  }

  /** The options of `dataset` that the next job needs, apart from `schema`. */
  get options() {
    return this.exists ? undefined : this.#firstOptions;
  }

  /** A `Dataset` that remembers what it has read or, now and then, one that has read nothing. */
  open(options = this.options) {
    return options || this.#dice.oneIn(4) ? dataset(this.url, options) : this.#lasting;
  }

  /** Takes on the outcome of a step, whose commits led to `version`. */
  adopt(outcome, result, version) {
    const { state, traits, edit, isRestore, erases, settle } = outcome;
    const isErasable =
      outcome.isErasable ?? result.files.length + result.replaced.length + (result.deleted ?? 0) > 0;
    settle?.(result);

    if (isErasable || !this.exists) this.changedAt = version;
    if (traits.format !== this.traits.format) this.rowsByVersion.clear();
    this.rowsByVersion.set(version, state.rows);
    Object.assign(this, { state, traits, version, exists: true });
    if (!this.isDelta) return;

    const commit = { state, isRestore, isErasable, changeFiles: traits.feed && edit };
    while (this.versions.length <= version) this.versions.push(commit);
    if (erases) this.cleanedAt = version;
  }

  async closeSink() {
    const { sink } = this;
    this.sink = undefined;
    if (sink && !sink.stream.destroyed) await new Promise((closed) => sink.stream.end().on('close', closed));
  }
}

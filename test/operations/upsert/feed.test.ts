// One change feed gives one table, however it is cut into jobs, replayed or shuffled, and whatever upkeep runs in between.
// Each job is held against `FeedModel`, and the last version against the model of the whole feed as a single job.
import { describe, expect, test } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { World } from '../../simulation/world.ts';
import { judgeDelta } from '../../support/delta-judge.ts';
import { DELETE_WHEN, FeedModel, inKeyOrder, VALUES } from '../../support/feed-model.ts';
import { isFullRun } from '../../support/full-run.ts';
import { onDisk } from '../../support/protocols.ts';
import { expectFailure } from '../../support/rows.ts';
import { FEED, VECTORS } from '../../table/delta/writing-support.ts';

const [hive, delta] = onDisk;

const KINDS = [
  { name: 'a plain folder', table: hive },
  { name: 'a Delta table', table: delta },
  { name: 'a Delta table with deletion vectors', table: delta, properties: VECTORS },
  { name: 'a Delta table with a change feed', table: delta, properties: FEED },
  { name: 'a Delta table with both', table: delta, properties: { ...VECTORS, ...FEED } },
];

const SCHEMA = {
  shop: 'string',
  id: 'int',
  lsn: 'int',
  seq: 'long',
  k: 'string',
  notes: 'string',
  qty: 'long',
  address: 'struct<city:string,zip:long>',
};

const SMALL = { keys: 5, changes: 40, jobs: 6 };
/** With this little memory, the join has several shards, and everything spills. */
const LARGE = { keys: 3000, changes: 24_000, jobs: 3, maxMemory: 1024 * 1024 };

const LATEST_BY = ['lsn', 'seq'];

/** `delivery` turns a feed into the rows that arrive. */
const FEEDS = [
  { name: 'whole rows, replayed', delivery: rewound },
  { name: 'whole rows under latestBy, shuffled', options: { latestBy: LATEST_BY }, delivery: shuffled },
  { name: 'whole rows that tie under latestBy', options: { latestBy: ['lsn'] }, delivery: rewound },
  ...[undefined, 'keep', 'null'].flatMap((missingColumns) => {
    const name = `partial rows with missingColumns ${missingColumns}`;
    const options = { missingColumns, latestBy: LATEST_BY };
    return [
      { name, isPartial: true, options: { missingColumns }, delivery: rewound },
      { name: `${name} under latestBy`, isPartial: true, options, delivery: withStragglers },
      { name: `${name}, made out of order`, isPartial: true, isUnordered: true, options, delivery: asMade },
    ];
  }),
  {
    name: 'rows that only insert',
    isPartial: true,
    options: { existingRows: 'skip', deleteWhen: undefined },
    delivery: withStragglers,
  },
];

function makeChange(random, { keys }, { isPartial, options }, position) {
  const { pick, below, chance } = random;
  // An lsn passes from one digit to two, which text would sort wrongly.
  const change = {
    shop: pick(['x', 'y']),
    id: below(keys),
    lsn: Math.floor(position / 3),
    seq: position % 3,
  };
  if (!options?.existingRows && chance(0.25)) return { ...change, ...DELETE_WHEN };

  const values = {
    k: pick(['a', 'a b', 'c%']),
    notes: pick([null, `note ${position}`, `note ${position}`]),
    qty: pick([null, 0, position]),
    address: pick([null, { city: `city ${position}`, zip: null }, { city: null, zip: position }]),
  };
  for (const name of VALUES) {
    if (!isPartial || chance(0.7)) change[name] = values[name];
    else if (chance(0.5)) change[name] = undefined;
  }
  return change;
}

function makeFeed(random, size, kind) {
  const feed = Array.from({ length: size.changes }, (_, position) =>
    makeChange(random, size, kind, position),
  );
  return kind.isUnordered ? inRandomOrder(random, feed) : feed;
}

function inRandomOrder({ random }, items) {
  return items
    .map((item) => ({ item, rank: random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);
}

function asMade(_, feed) {
  return feed;
}

/** The consumer restarts twice, from somewhere before the place that it had reached. */
function rewound({ below }, feed) {
  const [first, second] = [below(feed.length), below(feed.length)].sort((a, b) => a - b);
  return [...feed.slice(0, first), ...feed.slice(below(first), second), ...feed.slice(below(second))];
}

/** Single rows come again, at any later time. */
function withStragglers({ below, chance }, feed) {
  return feed.flatMap((change, index) => (chance(0.4) ? [change, feed[below(index + 1)]] : [change]));
}

function shuffled(random, feed) {
  return inRandomOrder(random, withStragglers(random, feed));
}

/** A table and its model, which take every step together. */
class Trial {
  model = new FeedModel();
  /** The table's name for each column that has been renamed. */
  names = {};
  /** For `restore`: the state after each job since the table has had a Delta log. */
  #versions = [];
  #exists = false;

  static async begin({ table, properties }, random, { maxMemory }) {
    const { url, options } = await table.place();
    const partitionBy = random.pick([undefined, 'k', 'k', ['shop', 'k']]);
    const declared = dataset(url, { ...options, properties, partitionBy, schema: SCHEMA });
    const isDeclared = random.chance(0.5);
    if (!isDeclared) await declared.write([]);
    const data = isDeclared ? declared : dataset(url);
    const hasFeed = Object.keys(FEED).every((name) => properties?.[name]);
    return Object.assign(new Trial(), { url, data, random, maxMemory, isDelta: table === delta, hasFeed });
  }

  /** Runs one job. If that must fail because it would erase a value, it is run again as its error advises. */
  async upsert(source, options) {
    const { table, counts, dropped, erased } = this.model.upsert(source, options);
    const writing = this.data.write(source.map(this.#withTableNames), {
      ...options,
      mode: 'upsert',
      key: ['shop', 'id'].map(this.#nameOf),
      latestBy: options.latestBy?.map(this.#nameOf),
      maxMemory: this.maxMemory,
    });

    if (erased) {
      const { details } = await expectFailure(writing, 'SCHEMA_MISMATCH', "'keep'", "'null'");
      expect([...erased].map(this.#nameOf)).toContain(details.column);
      if (this.#exists) await this.checkRows();
      return this.upsert(source, { ...options, missingColumns: 'null' });
    }

    const result = await writing;
    expect(result).toMatchObject({ ...counts, rows: source.length });
    if (options.missingColumns === 'keep')
      expect(result.warnings.some((warning) => warning.includes('dropped whole'))).toBe(dropped > 0);
    this.model = table;
    this.#exists = true;
    await this.checkRows();
  }

  /** Now and then it does something that must change no row. It gives the job to go on with, which a restore moves back. */
  async betweenJobs(next) {
    const { data, random, model, names } = this;
    if (this.isDelta) this.#versions.push({ version: await data.version(), next, model, names });

    const step = random.pick([
      'compact',
      'rename',
      'widen',
      this.isDelta ? 'restore' : 'convert',
      'none',
      'none',
    ]);
    // A table with a change feed refuses an alter that rewrites its files.
    if (step === 'none' || (this.hasFeed && ['rename', 'widen'].includes(step))) return next;
    if (step === 'compact') await data.compact();
    // The declared schema and format are about to be out of date.
    else this.data = dataset(this.url);

    if (step === 'rename') await this.#rename(random.pick(['id', 'lsn', 'notes']));
    if (step === 'widen')
      await this.data.alter({ types: { [this.#nameOf(random.pick(['id', 'lsn']))]: 'long' } });
    if (step === 'convert') this.isDelta = Boolean(await this.data.convertToDelta());
    const goOnWith = step === 'restore' ? await this.#restore() : next;
    await this.checkRows();
    return goOnWith;
  }

  async checkRows() {
    const rows = await this.data.read().collect();
    expect(inKeyOrder(rows.map(this.#withModelNames))).toEqual(this.model.rows);
  }

  async checkFiles() {
    if (this.model.rows.length === 0) return;
    const judged = await (this.isDelta ? judgeDelta : hive.judge)(this.url);
    const summary = ({ shop, id, lsn, seq, notes }) => `${shop} ${id} ${lsn} ${seq} ${notes}`;
    expect(inKeyOrder(judged.map(this.#withModelNames)).map(summary)).toEqual(this.model.rows.map(summary));
  }

  async #rename(column) {
    const name = `${this.#nameOf(column)}_`;
    await this.data.alter({ rename: { [this.#nameOf(column)]: name } });
    this.names = { ...this.names, [column]: name };
  }

  /** It goes back by a job or two, and never twice to one version, so the feed comes to its end. */
  async #restore() {
    const [{ version, next, model, names }] = this.#versions.splice(-this.random.pick([2, 3]));
    await this.data.restore(version);
    Object.assign(this, { model, names });
    return next;
  }

  #nameOf = (column) => this.names[column] ?? column;

  #withTableNames = (row) =>
    Object.fromEntries(Object.entries(row).map(([column, value]) => [this.#nameOf(column), value]));

  #withModelNames = (row) =>
    Object.fromEntries(Object.entries(row).map(([name, value]) => [name.replace(/_+$/, ''), value]));
}

async function runJobs(trial, jobs) {
  for (let next = 0; next < jobs.length; next = await trial.betweenJobs(next + 1))
    await trial.upsert(...jobs[next]);
  await trial.checkFiles();
}

async function playFeed(tableKind, feedKind, size, seed) {
  const random = new World(seed);
  const options = { deleteWhen: DELETE_WHEN, ...feedKind.options };
  const feed = makeFeed(random, size, feedKind);
  const arriving = feedKind.delivery(random, feed);

  const cuts = Array.from(
    { length: random.below(2 * size.jobs) },
    () => 1 + random.below(arriving.length - 1),
  );
  const starts = [0, ...new Set(cuts)].sort((a, b) => a - b);
  const jobs = starts.map((start, index) => [arriving.slice(start, starts[index + 1]), options]);

  const trial = await Trial.begin(tableKind, random, size);
  await runJobs(trial, jobs);

  const inOneJob = new FeedModel().upsert(feed, {
    ...options,
    missingColumns: options.missingColumns ?? 'null',
  });
  expect(trial.model.rows).toEqual(inOneJob.table.rows);
}

/** Each job has every row of the table or of one shop. Many are as they were in an earlier job. */
async function playSnapshots(tableKind, size, seed) {
  const random = new World(seed);
  const missingColumns = random.pick([undefined, 'keep', 'null']);
  const feed = makeFeed(random, size, { isPartial: true });
  const latest = new Map();

  const jobs = Array.from({ length: size.jobs }, () => {
    for (const change of feed.splice(0, size.changes / size.jobs))
      latest.set(`${change.shop}/${change.id}`, change);
    const within = random.pick([undefined, undefined, { shop: 'x' }]);
    const source = [...latest.values()].filter(({ op, shop }) => !op && (!within || shop === within.shop));
    return [source, { missingRows: 'delete', missingColumns, within, allowEmpty: true }];
  });
  await runJobs(await Trial.begin(tableKind, random, size), jobs);
}

const TRIALS = [
  ...FEEDS.map((feed) => ({
    name: `${feed.name} give one table`,
    play: (kind, size, seed) => playFeed(kind, feed, size, seed),
  })),
  { name: 'snapshots under missingRows give the last one', play: playSnapshots },
];

const SEEDS = isFullRun ? [1, 2, 3, 4, 5] : [1];

describe.each(TRIALS)('$name', (trial) => {
  const index = TRIALS.indexOf(trial);
  // A quick run takes a plain folder for every other feed, and the kinds of Delta table in turn for the rest.
  const [plain, ...deltas] = KINDS;
  const kinds = isFullRun ? KINDS : [index % 2 === 0 ? plain : deltas[(index >> 1) % deltas.length]];
  const play = (kind, size, seed) => trial.play(kind, size, seed * 1000 + KINDS.indexOf(kind) * 100 + index);

  describe.each(kinds)('in $name', (kind) => {
    test.each(SEEDS)('with seed %i', (seed) => play(kind, SMALL, seed));
  });

  test.runIf(isFullRun)('in little memory', () => play(KINDS[index % KINDS.length], LARGE, 0));
});

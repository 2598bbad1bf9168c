import { LakesinkError } from '../../src/index.ts';
import { idsOf, PARTITIONS } from './oracle.ts';
import { ROOT } from './store.ts';
import { DAY, HOUR } from './world.ts';

// Each actor uses the public API as a user would, and holds what it is told against the oracle.

export const SCHEMA = { id: 'string', by: 'string', seq: 'long', rev: 'long', k: 'string' };

const CANCELLED = new Error('cancelled');
const MISHAPS = ['STORAGE', 'CONFLICT', 'COMMIT_UNKNOWN'];

function rowsFor({ world }, name) {
  return Array.from({ length: 1 + world.below(3) }, (_, seq) => {
    return { id: `${name}.${seq}`, by: name, seq, k: world.pick(PARTITIONS) };
  });
}

/**
 * Gives `{ value }` or `{ code }`. The `expected` codes may always occur, and others only if the weather excuses them,
 * or what has become of version `since`.
 */
export async function outcomeOf(scene, name, promise, expected = [], since = scene.oracle.now) {
  const { oracle, protocol, isCalm } = scene;
  try {
    return { value: await promise };
  } catch (error) {
    if (error === CANCELLED) return { code: 'CANCELLED' };
    const { code } = error;
    const isExcused = [...protocol.excuses(since), ...(isCalm ? [] : MISHAPS)].includes(code);
    if (!(error instanceof LakesinkError && (isExcused || expected.includes(code))))
      oracle.check(false, `${name} threw ${code} ${error.stack}`);
    return { code, isExcused };
  }
}

export function checkWrite({ oracle }, write, { value, code }) {
  const { name, isCommitted } = write;
  if (code === 'COMMIT_UNKNOWN') return;

  if (value?.status === 'committed') oracle.check(isCommitted, `${name} said committed, and was not`);
  else oracle.check(!isCommitted, `${name} said ${code ?? value.status}, and was committed`);
  write.isRejected = !isCommitted;

  if (value?.status === 'skipped' || code === 'ALREADY_EXISTS') {
    const isReason = ({ rows, keys }) => (write.needsEmpty && rows.length > 0) || keys.has(write.key);
    oracle.check(oracle.versions.some(isReason), `${name} was skipped or refused for no reason`);
  }
}

function planWrite(scene, name) {
  const { world, oracle } = scene;
  const rows = rowsFor(scene, name);
  const touched = [...new Set(rows.map(({ k }) => k))];
  const wider = [...new Set([...touched, world.pick(PARTITIONS)])];

  const [options, meaning] = world.pick([
    [{ mode: 'append' }],
    [{ mode: 'append' }],
    [{ mode: 'append' }],
    [{ mode: 'overwrite' }, { replaces: () => true }],
    [{ mode: 'overwritePartitions' }, { replaces: ({ k }) => touched.includes(k) }],
    [{ replaceWhere: { k: wider } }, { replaces: ({ k }) => wider.includes(k) }],
    [{ mode: world.pick(['error', 'ignore']) }, { needsEmpty: true }],
  ]);
  const key = world.chance(0.3) ? world.pick(['x', 'y']) : undefined;
  return {
    write: oracle.expect({ name, rows, key, ...meaning }),
    options: { ...options, ...(key && { idempotencyKey: key }) },
  };
}

function sometimesCancelled({ world }) {
  const controller = new AbortController();
  if (world.chance(0.1)) world.after(world.below(400), () => controller.abort(CANCELLED));
  return controller.signal;
}

export async function writer(scene, name, open) {
  const { oracle } = scene;
  const { write, options } = planWrite(scene, name);
  const calledAt = oracle.now;
  function* source() {
    write.hadBegunAt = oracle.now;
    yield* write.rows;
  }

  const writing = open().write(source(), { ...options, signal: sometimesCancelled(scene) });
  const outcome = await outcomeOf(scene, name, writing, [
    ...refusalsOf(write),
    ...(write.replaces ? ['CONFLICT'] : []),
  ]);
  checkWrite(scene, write, outcome);
  checkConflict(scene, write, calledAt, outcome);
}

const refusalsOf = (write) => (write.needsEmpty ? ['ALREADY_EXISTS'] : []);

/** In calm weather the only cause of a conflict is a later commit in the part that the job replaces. */
function checkConflict({ oracle }, { name, replaces }, calledAt, { code, isExcused }) {
  if (isExcused || code !== 'CONFLICT') return;
  oracle.check(oracle.hasCommit(calledAt, 'concerned', replaces), `${name} had a conflict for no reason`);
}

/** Reads one partition and replaces it with what it read and one row more, which must lose no rival's row. */
export async function partitionRewriter(scene, name, open) {
  const { world, oracle } = scene;
  const k = world.pick(PARTITIONS);
  const write = oracle.expect({ name, rows: [], replaces: (row) => row.k === k });
  const options = world.pick([{ replaceWhere: { k } }, { mode: 'overwritePartitions' }]);
  const calledAt = oracle.now;

  async function read() {
    const rows = await open().read({ where: { k } }).collect();
    write.rows = [...rows, { id: `${name}.0`, seq: 0, k }].map((row) => ({ ...row, by: name }));
    write.keepsRows = true;
    return write.rows;
  }

  async function throughWriter() {
    await using writer = open().writer(options);
    await writer.write(await read());
    return await writer.commit();
  }

  async function sinceVersion() {
    const ifUnchangedSince = await open().version();
    return open().write(await read(), { ...options, ifUnchangedSince });
  }

  const rewriting = world.pick([throughWriter, sinceVersion])();
  const outcome = await outcomeOf(scene, name, rewriting, ['CONFLICT', 'DATASET_CHANGED', 'NOT_FOUND']);
  checkWrite(scene, write, outcome);
  checkConflict(scene, write, calledAt, outcome);
}

export async function append(scene, name, open) {
  const write = scene.oracle.expect({ name, rows: rowsFor(scene, name).slice(0, 1) });
  checkWrite(scene, write, await outcomeOf(scene, name, open().write(write.rows, { mode: 'append' })));
}

/** Commits often enough to trim the journal, to outrun its memory of recent jobs, and to reach a default checkpoint. */
export async function busyAppender(scene, name, open) {
  for (let left = scene.world.pick([45, 110]); left > 0; left--) await append(scene, `${name}-${left}`, open);
}

/** Overwrites the dataset with its own rows, which must change nothing. */
export async function rewriter(scene, name, open) {
  const write = scene.oracle.expect({ name, rows: [] });
  const rows = open()
    .read()
    .map((row) => ({ ...row, by: name }));
  const expected = ['CONFLICT', 'DATASET_CHANGED', 'NOT_FOUND'];
  const outcome = await outcomeOf(scene, name, open().write(rows, { mode: 'overwrite' }), expected);
  if (outcome.value?.rows !== 0) checkWrite(scene, write, outcome);
}

const streamOf = ({ id }) => id.split('.')[0];

/** Its source redelivers each stream, in new batches, from somewhere at or before the last offset that was acknowledged. */
export async function consumer(scene, name, open) {
  const { world, oracle, acknowledged } = scene;
  const streams = world.pick([['s'], ['s'], ['t'], ['s', 't'], ['t', 's', 'u']]);
  const offsets = { stream: streams.length > 1 ? streamOf : streams[0], of: (row) => row.seq };

  function deliver(stream, by) {
    const first = Math.max(1, (acknowledged.get(stream) ?? 0) + 1 - world.below(3));
    return Array.from({ length: 1 + world.below(4) }, (_, index) => {
      const seq = first + index;
      return { id: `${stream}.${seq}`, by, seq, k: PARTITIONS[seq % 3] };
    });
  }

  for (let batch = 0; batch < 2; batch++) {
    const by = `${name}-${batch}`;
    const rows = streams.flatMap((stream) => deliver(stream, by));
    const write = oracle.expect({ name: by, rows, streamOf });
    const calledAt = oracle.now;

    const outcome = await outcomeOf(scene, by, open().write(rows, { mode: 'append', offsets }), ['CONFLICT']);
    if (outcome.code === 'CONFLICT' && !outcome.isExcused)
      oracle.check(oracle.wasRestored(calledAt), `${by} had a conflict for no reason`);
    if (outcome.value?.rows !== 0) checkWrite(scene, write, outcome);
    if (!outcome.value) continue;

    oracle.check(outcome.value.rows + outcome.value.duplicates === rows.length, `${by} miscounted its rows`);
    const since = oracle.versions.slice(calledAt);
    for (const [stream, last] of new Map(rows.map((row) => [streamOf(row), row.seq]))) {
      const reported = outcome.value.offsets[stream];
      const wasIn = reported >= last && since.some((version) => version.offsets.get(stream) === reported);
      oracle.check(
        wasIn,
        `${by} acknowledged ${stream} at ${reported}, which was not committed or is too early`,
      );
      acknowledged.set(stream, Math.max(last, acknowledged.get(stream) ?? 0));
    }
  }
}

/** One job on many machines. Tasks may run twice, and the commit is raced by another commit or by an abort. */
export async function fleet(scene, name, open) {
  const { world, oracle, elsewhere } = scene;
  const { write, options } = planWrite(scene, name);
  const refusals = refusalsOf(write);
  const calledAt = oracle.now;

  const { value: job } = await outcomeOf(scene, name, open().beginJob({ ...options, tasks: 2 }), refusals);
  if (!job) return;
  write.hadBegunAt = oracle.now;

  async function runTask(index) {
    const rows = write.rows.filter(({ seq }) => seq % 2 === index);
    const attempt = () =>
      elsewhere((open) => outcomeOf(scene, name, open().writeTask(job, index, rows), refusals));
    const attempts = await Promise.all(world.pick([[attempt], [attempt, attempt]]).map((run) => run()));
    return attempts.findLast((outcome) => outcome?.value)?.value;
  }

  const abort = () => elsewhere((open) => outcomeOf(scene, name, open().abortJob(job)));
  const results = await Promise.all([runTask(0), runTask(1)]);
  if (results.includes(undefined)) return abort();

  const isAborted = world.chance(0.25);
  async function commit() {
    const wasCommitted = write.isCommitted;
    const expected = [...refusals, ...(isAborted || write.replaces ? ['CONFLICT'] : [])];
    const outcome = await elsewhere((open) =>
      outcomeOf(scene, name, open().commitJob(job, results), expected, calledAt),
    );
    if (!outcome || ['STORAGE', 'COMMIT_UNKNOWN'].includes(outcome.code)) return;

    if (!isAborted) checkConflict(scene, write, calledAt, outcome);

    // Only a call that gave up waiting may fail while another commits.
    if (outcome.code !== 'CONFLICT' || !outcome.isExcused || wasCommitted) checkWrite(scene, write, outcome);
    oracle.check(
      !wasCommitted || outcome.value?.status === 'committed',
      `${name} forgot that it had committed`,
    );
  }

  const soon = (action) => world.sleep(world.below(300)).then(action);
  await Promise.all([commit(), world.chance(0.5) && soon(commit), isAborted && soon(abort)]);
  if (world.chance(0.5)) await commit();
}

export async function reader(scene, name, open) {
  const { world, oracle } = scene;
  const k = world.pick(PARTITIONS);
  const inPartition = (row) => row.k === k;
  const readFolder = () => open({ partitionBy: undefined, schema: undefined }, `${ROOT}/k=${k}`).read();
  const [read, wanted] = world.pick([
    [() => open().read(), () => true],
    [() => open().read(), () => true],
    [() => open().read({ where: { k: ['a', 'b'] } }), (row) => row.k !== 'c'],
    [scene.protocol.readsPartitionFolders ? readFolder : () => open().read({ where: { k } }), inPartition],
  ]);

  const oldest = oracle.now;
  const { value, code, isExcused } = await outcomeOf(scene, name, read().collect(), [
    'DATASET_CHANGED',
    'NOT_FOUND',
  ]);
  const versions = oracle.versions.slice(oldest).map(({ rows }) => idsOf(rows.filter(wanted)));

  if (value) {
    const seen = idsOf(value.map((row) => ({ k, ...row })));
    oracle.check(versions.includes(seen), `${name} saw no committed version: ${seen}`);
  }
  if (isExcused) return;
  if (code === 'DATASET_CHANGED' && scene.isCalm) {
    // The commit before the read may still have been deleting its files.
    oracle.check(oracle.hasCommit(oldest - 1, 'removed', wanted), `${name} failed although its files stayed`);
  }
  if (code === 'NOT_FOUND') oracle.check(versions.includes(''), `${name} found no dataset`);
}

/** No rival makes a compaction fail. It leaves files out only if a commit has removed some. */
async function compacting(scene, name, run) {
  const { oracle } = scene;
  const calledAt = oracle.now;
  const { value } = await outcomeOf(scene, name, run(), oracle.rows.length === 0 ? ['NOT_FOUND'] : []);
  if (!value?.warnings.some((warning) => warning.includes('were not merged'))) return;

  oracle.counts['compactions that lost files']++;
  oracle.check(oracle.now > calledAt, `${name} left files out for no reason`);
}

export function compactor(scene, name, open) {
  return compacting(scene, name, () => open().compact());
}

/** In rough weather it may be forced. Running jobs may then fail, but no row may be lost. */
export function maintainer(scene, name) {
  return maintainOn(scene, name, () => {});
}

/** `prepare` is given the machine, which runs nothing else. */
export async function maintainOn(scene, name, prepare) {
  const isForced = !scene.isCalm && scene.world.chance(0.5);
  const options = isForced ? { olderThan: 0, force: true } : {};

  function maintain(open, machine) {
    machine.olderThan = options.olderThan;
    machine.logOlderThan = options.olderThan;
    prepare(machine);
    return compacting(scene, name, () => open().maintain(options));
  }
  await scene.elsewhere(maintain, { isAlone: true });
}

/** In rough weather it may sweep the temp files of running jobs, which must then fail whole. */
export async function repairer(scene, name, open) {
  const olderThan = scene.isCalm ? 7 * DAY : scene.world.pick([0, HOUR, 7 * DAY]);
  await outcomeOf(scene, name, open().repair({ olderThan }), ['NOT_FOUND']);
}

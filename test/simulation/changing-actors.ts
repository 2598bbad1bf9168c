// Rival upserts and deletes. They contend for a few keys, in the column `seq`, that no other actor adds.
import { checkWrite, outcomeOf } from './actors.ts';
import { PARTITIONS } from './oracle.ts';

const KEYS = [1000, 1001, 1002];

export const KEYED_ROW = { id: 'old.1000', by: 'old', seq: KEYS[0], k: 'a' };

/**
 * The oracle applies each job at its commit point, so a job that missed a clash leaves a key doubled or lost.
 * A clash makes the job start again by itself, so in calm weather it may not fail with `CONFLICT`.
 */
async function change(scene, write, run, expected = []) {
  const { oracle } = scene;
  const calledAt = oracle.now;

  async function work(open, machine) {
    machine.job = oracle.expect(write);
    const outcome = await outcomeOf(scene, write.name, run(open()), expected);
    const { value } = outcome;

    if (value?.skipped === 'nothing-to-do') {
      const wasAbsent = oracle.versions.slice(calledAt).some(({ rows }) => !rows.some(write.replaces));
      oracle.check(wasAbsent && write.rows.length === 0, `${write.name} found nothing to do, and there was`);
      return;
    }
    checkWrite(scene, write, outcome);
    if (value?.status === 'committed')
      oracle.check(value.updated + value.deleted === write.replaced, `${write.name} miscounted its rows`);
  }

  // Its files may hold only the rows of others, so its machine has to tell whose commit it is.
  await scene.elsewhere(work, { isAlone: true });
}

/** A key's new row may lie in another partition than its old one. */
export function upserter(scene, name) {
  const { world } = scene;
  const keys = [...new Set([world.pick(KEYS), world.pick(KEYS)])];
  const rows = keys.map((seq) => ({ id: `${name}.${seq}`, by: name, seq, k: world.pick(PARTITIONS) }));
  const write = { name, rows, replaces: ({ seq }) => keys.includes(seq) };
  return change(scene, write, (lake) => lake.write(rows, { mode: 'upsert', key: 'seq' }));
}

export function deleter(scene, name) {
  const { world } = scene;
  const where = { seq: world.pick([[KEYS[0]], KEYS]), k: world.pick([PARTITIONS, ['a']]) };
  const write = { name, rows: [], replaces: ({ seq, k }) => where.seq.includes(seq) && where.k.includes(k) };
  const mayBeMissing = scene.oracle.rows.length === 0;
  return change(scene, write, (lake) => lake.delete(where), mayBeMissing ? ['NOT_FOUND'] : []);
}

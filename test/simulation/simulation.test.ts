import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, describe, expect, test } from 'vitest';
import { bundle } from '../support/bundle.ts';
import { isFullRun } from '../support/full-run.ts';

const FIRST_SEEDS = isFullRun ? [1, 501] : [1];

const player = await bundle(new URL('./play.ts', import.meta.url));
afterAll(player.remove);

/** Rejects with the broken promise, and the command that replays its seed. */
async function play(protocol, from, count) {
  const { stdout } = await promisify(execFile)(process.execPath, [player.file, protocol, from, count]);
  return stdout.slice(stdout.indexOf(':'));
}

describe.each([
  ['hive', 80],
  ['delta', 60],
  ['delta-features', 60],
])('on %s', (protocol, shortBatch) => {
  const BATCH = isFullRun ? 500 : shortBatch;

  test.each(FIRST_SEEDS)(`no promise is broken in ${BATCH} schedules from seed %i`, async (from) => {
    const summary = await play(protocol, from, BATCH);
    const [commits, ...rarePaths] = summary.match(/\d+(?= )/g).map(Number);
    expect(commits, summary).toBeGreaterThan(BATCH);
    expect(rarePaths.length).toBeGreaterThan(0);
    for (const times of rarePaths) expect(times, summary).toBeGreaterThan(BATCH / 200);
  });

  test.runIf(isFullRun || protocol === 'delta')('seeds replay exactly', async () => {
    const count = isFullRun ? 30 : 3;
    const first = await play(protocol, 1, count);
    expect(await play(protocol, 1, count)).toBe(first);
    expect(await play(protocol, 2, count)).not.toBe(first);
  });
});

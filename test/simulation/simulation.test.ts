import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { bundle } from '../support/bundle.ts';

const BATCH = 500;

const player = await bundle(new URL('./play.ts', import.meta.url));
afterAll(player.remove);

/** Rejects with the broken promise, and the command that replays its seed. */
async function play(from, count) {
  const { stdout } = await promisify(execFile)(process.execPath, [player.file, from, count]);
  const [, commits, takeovers, trace] = /(\d+) commits, (\d+) takeovers, trace (\w+)/.exec(stdout);
  return { commits: Number(commits), takeovers: Number(takeovers), trace };
}

test.each([1, 501, 1001, 1501])(`no promise is broken in ${BATCH} schedules from seed %i`, async (from) => {
  const { commits, takeovers } = await play(from, BATCH);
  expect(commits).toBeGreaterThan(BATCH);
  expect(takeovers).toBeGreaterThan(BATCH / 10);
});

test('seeds replay exactly', async () => {
  const first = await play(1, 30);
  expect(await play(1, 30)).toEqual(first);
  expect((await play(2, 30)).trace).not.toBe(first.trace);
});

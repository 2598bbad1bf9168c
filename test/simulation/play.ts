// Plays `count` schedules on a protocol from seed `from`, and lists each one that breaks a promise.
// It runs as a bundle, in which no module loads lazily: loading takes real time, which no seed governs.
import { createHash } from 'node:crypto';
import { runSchedule } from './schedule.ts';

const protocol = process.argv[2];
const [from, count] = process.argv.slice(3, 5).map(Number);
const log = process.argv.includes('--verbose') ? console.log : undefined;

const digest = createHash('sha256');
const failed = [];
const totals = new Map();

for (let seed = from; seed < from + count; seed++) {
  const result = await runSchedule(protocol, seed, log).catch((error) => ({ problems: [error.stack] }));
  if (result.problems.length > 0) {
    console.error(
      `Seed ${seed}: ${result.problems[0]}\nReplay it: npm run simulate -- --protocol ${protocol} --seed ${seed}`,
    );
    failed.push(seed);
    process.exitCode = 1;
  } else {
    for (const [what, times] of Object.entries(result.counts))
      totals.set(what, (totals.get(what) ?? 0) + times);
    digest.update(result.digest);
  }

  if ((seed - from + 1) % 10_000 === 0 || seed === from + count - 1) {
    const trace = digest.copy().digest('hex').slice(0, 12);
    const verdict = failed.length === 0 ? 'kept every promise' : `failed at ${failed.join(', ')}`;
    const counts = Array.from(totals, ([what, times]) => `${times} ${what}`).join(', ');
    console.log(`On ${protocol}, seeds ${from} to ${seed} ${verdict}: ${counts}, trace ${trace}`);
  }
}

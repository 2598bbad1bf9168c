// Plays `count` schedules from seed `from`, and lists each one that breaks a promise.
// It runs as a bundle, in which no module loads lazily: loading takes real time, which no seed governs.
import { createHash } from 'node:crypto';
import { runSchedule } from './schedule.ts';

const [from, count] = process.argv.slice(2, 4).map(Number);
const log = process.argv.includes('--verbose') ? console.log : undefined;

const digest = createHash('sha256');
const failed = [];
let commits = 0;
let takeovers = 0;

for (let seed = from; seed < from + count; seed++) {
  const result = await runSchedule(seed, log).catch((error) => ({ problems: [error.stack] }));
  if (result.problems.length > 0) {
    console.error(`Seed ${seed}: ${result.problems[0]}\nReplay it: npm run simulate -- --seed ${seed}`);
    failed.push(seed);
    process.exitCode = 1;
  } else {
    commits += result.commits;
    takeovers += result.takeovers;
    digest.update(result.digest);
  }

  if ((seed - from + 1) % 10_000 === 0 || seed === from + count - 1) {
    const trace = digest.copy().digest('hex').slice(0, 12);
    const verdict = failed.length === 0 ? 'kept every promise' : `failed at ${failed.join(', ')}`;
    console.log(
      `Seeds ${from} to ${seed} ${verdict}: ${commits} commits, ${takeovers} takeovers, trace ${trace}`,
    );
  }
}

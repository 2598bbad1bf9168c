// Runs writes on the built package, as if the machine had this many cores, and prints what came of each.
// Usage: node program.mjs '{ "cores": 3, "jobs": [{ "input", "url", "table", "write" }], "fault" }'
import { once } from 'node:events';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';

const { cores, jobs, fault } = JSON.parse(process.argv[2]);
os.availableParallelism = () => cores;
syncBuiltinESMExports();

const FAULTS = {
  die: (worker) => worker.terminate(),
  tamper(_, { bytes }) {
    const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    text.write('WORKER', text.indexOf('filler'));
  },
};

let workerRows = 0;
let threads = 0;
let loading;
process.on('worker', (worker) => {
  threads++;
  loading = once(worker, 'message');
  worker.prependListener('message', ({ result }) => {
    if (!result?.keys) return;
    workerRows += result.keys.length;
    FAULTS[fault]?.(worker, result);
  });
});

const { dataset } = await import('lakesink');
const alive = setInterval(() => {}, 1000);

// A large job starts the pool, and the small ones after it find a thread that has loaded.
async function* largeRows() {
  for (let id = 0; id < 400; id++) yield { text: 'x'.repeat(64 * 1024) };
}
await dataset(`${jobs[0].url}-start`, { format: 'csv' }).write(largeRows());
await loading;

const outcomes = [];
for (const { input, url, table, write, keepsBadRows } of jobs) {
  workerRows = 0;
  const deadLetter = keepsBadRows ? { to: dataset(`${url}-bad`) } : undefined;
  const outcome = await dataset(url, table)
    .write(dataset(input).read(), { ...write, deadLetter })
    .then(
      ({ rows, rejected }) => ({ rows, rejected }),
      ({ code, message }) => ({ code, message: message.replaceAll(url, 'URL') }),
    );
  outcomes.push({ outcome, workerRows, threads });
}
clearInterval(alive);
console.log(JSON.stringify(outcomes));

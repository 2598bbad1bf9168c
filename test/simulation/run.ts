// npm run simulate                                  a million schedules on each protocol, on every core
// npm run simulate -- --from 5000 --count 100
// npm run simulate -- --protocol delta --seed 4711  replays one schedule, and prints each request
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { bundle } from '../support/bundle.ts';

const { values } = parseArgs({
  options: {
    protocol: { type: 'string' },
    seed: { type: 'string' },
    from: { type: 'string', default: '1' },
    count: { type: 'string', default: '1000000' },
    processes: { type: 'string', default: String(availableParallelism()) },
  },
});

const PROTOCOLS = ['hive', 'delta', 'delta-features'];
const protocols = PROTOCOLS.filter((name) => name === (values.protocol ?? name));
if (protocols.length === 0) throw new Error(`--protocol must be ${PROTOCOLS.join(' or ')}.`);

function shares(from, count, processes) {
  const each = Math.ceil(count / processes);
  const starts = Array.from({ length: Math.ceil(count / each) }, (_, index) => index * each);
  return starts.map((start) => [from + start, Math.min(each, count - start)]);
}

const runs = values.seed
  ? [[values.seed, 1, '--verbose']]
  : shares(Number(values.from), Number(values.count), Number(values.processes));

const player = await bundle(new URL('./play.ts', import.meta.url));

// Every core has a player, so parallel garbage collection only costs time. Source maps slow every error.
const nodeFlags = values.seed
  ? ['--enable-source-maps']
  : ['--min-semi-space-size=16', '--single-threaded-gc'];

async function play(...args) {
  const child = spawn(process.execPath, [...nodeFlags, player.file, ...args], { stdio: 'inherit' });
  const [code] = await once(child, 'exit');
  if (code !== 0) process.exitCode = 1;
}

for (const protocol of protocols) await Promise.all(runs.map((args) => play(protocol, ...args)));
player.remove();

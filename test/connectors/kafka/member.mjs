// One process of a group. It prints a line for each commit, and ends at SIGTERM.
import { dataset } from 'lakesink';
import { consume } from 'lakesink/kafka';
import { openClient } from './clients.mjs';

const { client, broker, topic, url, lettersUrl, lettersOptions, options, sessionTimeout, commitEvery } =
  JSON.parse(process.argv[2]);
const { kafka, consumer } = openClient(client, broker, sessionTimeout);
const stopper = new AbortController();
process.once('SIGTERM', () => stopper.abort());
// The parent asks for this with SIGUSR2, having started the process with --expose-gc.
process.on('SIGUSR2', () => {
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  console.log(JSON.stringify({ memory: { held: heapUsed + external, rss } }));
});

async function run() {
  try {
    await consume(kafka, dataset(url, { ...options, schema: { id: 'int', text: 'string' } }), {
      groupId: topic,
      topics: [topic],
      consumer,
      commitEvery,
      // Every thousandth message also gives a dead letter.
      map: (row) => (row.id % 1000 === 0 ? [row, { id: 'x' }] : row),
      deadLetter: { to: dataset(lettersUrl, lettersOptions) },
      signal: stopper.signal,
      onCommit: ({ rows, files, offsets }) =>
        console.log(JSON.stringify({ rows, files: files.length, offsets })),
    });
  } catch (error) {
    // Unlike Kafka, the mock refuses a member whose SyncGroup comes after its leader's, at which kafkajs gives up.
    if ((error.cause ?? error).type !== 'INVALID_REQUEST') throw error;
    await run();
  }
}

await run();

// Rewrites a week of readings as one commit, a day to a task. Needs `npm install bullmq ioredis`, and REDIS_URL.
//
//   node examples/bullmq-backfill.mjs work out/readings     on each machine
//   node examples/bullmq-backfill.mjs start out/readings    once
import { FlowProducer, QueueEvents } from 'bullmq';
import { dataset } from 'lakesink';
import { jobFlow, jobWorker } from 'lakesink/bullmq';

const [command, url = 'out/readings'] = process.argv.slice(2);
const connection = { url: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379' };
const queueName = 'readings';

const readings = dataset(url, {
  schema: { day: 'date', minute: 'int', celsius: 'double' },
  partitionBy: 'day',
});

/** Stands for a query or an API call. */
function* readingsOn(day) {
  for (let minute = 0; minute < 1440; minute++) yield { day, minute, celsius: 10 + minute / 100 };
}

function work() {
  const worker = jobWorker(readings, { queueName, rows: readingsOn, workerOptions: { connection } });
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => worker.close());
}

async function start() {
  const days = [1, 2, 3, 4, 5, 6, 7].map((day) => `2025-03-0${day}`);
  const producer = new FlowProducer({ connection });
  const events = new QueueEvents(queueName, { connection });
  try {
    const flow = await jobFlow(readings, { queueName, tasks: days, mode: 'overwritePartitions' });
    const { job } = await producer.add(flow);
    const { rows, files } = await job.waitUntilFinished(events);
    console.log(`Committed ${rows} rows in ${files.length} files.`);
  } finally {
    await Promise.all([producer.close(), events.close()]);
  }
}

if (command === 'work') work();
else if (command === 'start') await start();
else throw new Error('Say work or start.');

// Consumes every message, and either lands it or only parses it. It is timed from its first batch, since forming a group
// is a fixed wait.
import { Kafka, logLevel } from 'kafkajs';
import { dataset } from 'lakesink';
import { consume } from 'lakesink/kafka';

const { action, url, topics, partitions } = JSON.parse(process.argv[2]);
const kafka = new Kafka({ brokers: [process.env.KAFKA_BROKER], logLevel: logLevel.NOTHING });
const groupId = crypto.randomUUID();
const allRead = new AbortController();
const finished = new Set();
let start;
let end;

const now = () => ({ time: performance.now(), cpu: process.cpuUsage() });

/** Notes the first batch, and each partition that has been read to its end. */
function watched(eachBatch) {
  return (delivery) => {
    start ??= now();
    const { topic, partition, highWatermark } = delivery.batch;
    function resolveOffset(offset) {
      delivery.resolveOffset(offset);
      if (Number(offset) + 1 === Number(highWatermark)) finished.add(`${topic}/${partition}`);
      if (finished.size === partitions) allRead.abort();
    }
    return eachBatch({ ...delivery, resolveOffset });
  };
}

const newConsumer = kafka.consumer.bind(kafka);
kafka.consumer = (config) => {
  const consumer = newConsumer(config);
  return {
    ...consumer,
    run: (options) => consumer.run({ ...options, eachBatch: watched(options.eachBatch) }),
  };
};

async function parse() {
  const consumer = kafka.consumer({ groupId, maxWaitTimeInMs: 500 });
  await consumer.connect();
  await consumer.subscribe({ topics, fromBeginning: true });
  await new Promise((resolve) => {
    allRead.signal.addEventListener('abort', resolve);
    consumer.run({
      autoCommit: false,
      async eachBatch({ batch, resolveOffset }) {
        for (const { value } of batch.messages) JSON.parse(value.toString());
        resolveOffset(batch.lastOffset());
      },
    });
  });
  end = now();
  await consumer.disconnect();
}

async function land() {
  const schema = {
    id: 'long',
    ts: 'timestamp',
    day: 'date',
    country: 'string',
    user: 'string',
    kind: 'string',
    amount: 'double',
    mobile: 'boolean',
    url: 'string',
    note: 'string',
  };
  await consume(kafka, dataset(url, { schema, partitionBy: ['day', 'country'] }), {
    groupId,
    topics,
    deadLetter: { to: dataset(`${url}-letters`) },
    signal: allRead.signal,
    onCommit() {
      end = now();
    },
  });
}

await { parse, land }[action]();
const cpuMicros = end.cpu.user + end.cpu.system - start.cpu.user - start.cpu.system;
console.log(JSON.stringify({ seconds: (end.time - start.time) / 1000, cpuSeconds: cpuMicros / 1e6 }));

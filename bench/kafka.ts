import { join } from 'node:path';
import { startEmulator } from '../infra/emulators/index.ts';
import { connectProducer } from '../test/connectors/kafka/clients.mjs';
import { checkOutput } from './check.ts';
import { events } from './events.mjs';
import { besideBench, measure, median } from './measure.ts';

const WORKLOAD = { rows: 480_000, days: 1 };
const MESSAGES_PER_REQUEST = 2000;
const PARTITIONS = 4;

/** The mock cluster keeps only 5 MB of a partition, so the messages are spread over several topics. */
const TOPICS = Array.from({ length: 8 }, (_, index) => `events-${index}`);

/** Messages a second that `consume` lands in Parquet, beside the same client consuming them and only parsing their JSON. */
export async function reportKafka(repeats: number, scratch: string): Promise<string> {
  const { env, stop } = await startEmulator('kafka');
  try {
    await produce(env.KAFKA_BROKER);
    const runs = { parse: [] as Timing[], land: [] as Timing[] };
    for (let run = 0; run < repeats; run++) {
      const url = join(scratch, `kafka-${run}`);
      for (const action of ['parse', 'land'] as const) {
        const settings = { action, url, topics: TOPICS, partitions: TOPICS.length * PARTITIONS };
        const { stdout, peakBytes } = await measure(
          [besideBench('programs/kafka.mjs'), JSON.stringify(settings)],
          env,
        );
        runs[action].push({ ...JSON.parse(stdout), peakBytes });
      }
      await checkOutput(url, 'parquet', WORKLOAD);
    }

    const [land, parse] = [runs.land, runs.parse].map(summarize);
    return (
      `Kafka to Parquet with kafkajs: ${land.text}, against ${parse.text} for only parsing, ` +
      `which is ${(parse.seconds / land.seconds).toFixed(2)} of the speed`
    );
  } finally {
    await stop();
  }
}

interface Timing {
  readonly seconds: number;
  readonly cpuSeconds: number;
  readonly peakBytes: number;
}

function summarize(runs: readonly Timing[]): { seconds: number; text: string } {
  const seconds = median(runs.map((run) => run.seconds));
  const rate = Math.round(WORKLOAD.rows / seconds).toLocaleString('en-US');
  const cpu = median(runs.map((run) => run.cpuSeconds)).toFixed(1);
  const megabytes = Math.round(Math.max(...runs.map((run) => run.peakBytes)) / 1e6);
  return { seconds, text: `${rate} messages a second (${cpu} s of CPU, ${megabytes} MB)` };
}

async function produce(broker: string): Promise<void> {
  const producer = await connectProducer(broker);
  const messages: { partition: number; value: string }[] = [];
  let requests = 0;
  for (const event of events(WORKLOAD.rows, WORKLOAD)) {
    messages.push({ partition: event.id % PARTITIONS, value: JSON.stringify(event) });
    if (messages.length === MESSAGES_PER_REQUEST)
      await producer.send({ topic: TOPICS[requests++ % TOPICS.length], messages: messages.splice(0) });
  }
  await producer.disconnect();
}

// The real clients. Confluent's has a native library, so it is no dependency: LAKESINK_CONFLUENT names its folder.
import { createRequire } from 'node:module';
import { Kafka, logLevel, Partitioners } from 'kafkajs';

export const CLIENTS = process.env.LAKESINK_CONFLUENT ? ['kafkajs', 'confluent'] : ['kafkajs'];

/** Gives a `kafka`, and the `consumer` settings for a session of this many milliseconds. */
export function openClient(client, broker, sessionTimeout = 30_000) {
  const settings = { sessionTimeout, heartbeatInterval: 300, maxWaitTimeInMs: 100 };
  if (client === 'kafkajs')
    return { kafka: new Kafka({ brokers: [broker], logLevel: logLevel.NOTHING }), consumer: settings };

  const { KafkaJS } = createRequire(import.meta.url)(process.env.LAKESINK_CONFLUENT);
  const kafka = new KafkaJS.Kafka({ kafkaJS: { brokers: [broker], logLevel: KafkaJS.logLevel.NOTHING } });
  return { kafka, consumer: { kafkaJS: settings } };
}

export async function connectProducer(broker) {
  const producer = openClient('kafkajs', broker).kafka.producer({
    createPartitioner: Partitioners.DefaultPartitioner,
  });
  await producer.connect();
  return producer;
}

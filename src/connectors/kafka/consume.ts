import type { Compatible, JobRow } from '../../api/call-types.ts';
import { Dataset } from '../../api/dataset.ts';
import { invalidOption, isObject } from '../../core/options.ts';
import type { KafkaClient } from './client.ts';
import { Consumption } from './consumption.ts';
import { type ConsumeOptions, checkConsumeOptions } from './options.ts';

/**
 * Appends or upserts each message of these topics exactly once, until `signal` aborts. A bad message goes to the dead
 * letters, and an outage of the store is waited out. The dataset needs a declared or stored schema.
 *
 * @example
 * await consume(kafka, clicks, { groupId: 'lake', topics: ['clicks'], deadLetter: { to: rejected }, signal });
 */
export function consume<Row extends object = object, Body = unknown, const Options = unknown>(
  kafka: KafkaClient,
  dataset: Dataset<Row>,
  options: ConsumeOptions<NoInfer<JobRow<Row, Options>>, Body> & Compatible<Options, 'append'>,
): Promise<void>;
export async function consume(kafka: KafkaClient, dataset: Dataset, options: ConsumeOptions): Promise<void> {
  if (!isObject(kafka) || typeof kafka.consumer !== 'function' || typeof kafka.admin !== 'function')
    throw invalidOption(
      "consume() takes a Kafka first, of kafkajs or of Confluent's client. It makes its own consumer.",
    );
  if (!(dataset instanceof Dataset)) throw invalidOption('consume() takes a dataset() second.');
  checkConsumeOptions(options);
  await new Consumption(kafka, dataset, options).run();
}

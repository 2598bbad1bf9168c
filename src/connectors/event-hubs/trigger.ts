import type { Compatible, JobRow } from '../../api/call-types.ts';
import { Dataset } from '../../api/dataset.ts';
import { counted, messageOf } from '../../core/error.ts';
import type { Rules } from '../../core/options.ts';
import { FUNCTION, invalidOption, required, secret, TEXT, wholeNumber } from '../../core/options.ts';
import type { WriteResult } from '../../operations/job.ts';
import { StreamUpkeep } from '../../operations/stream-upkeep.ts';
import type { Schema } from '../../schema/types.ts';
import { endlessRequest } from '../../streaming/endless.ts';
import { positionOf } from '../../streaming/stamp.ts';
import { openTable } from '../../table/open.ts';
import { type Destination, type Landed, land } from '../messages/land.ts';
import { type Message, type MessageRows, mapBody } from '../messages/map.ts';
import { checkMessageOptions, MESSAGE_RULES, type MessageOptions } from '../messages/options.ts';
import { storeSchema } from '../messages/schema.ts';
import { bodyOf, type EventInfo, readDelivery } from './events.ts';
import { describeDropped, latestTime, refuseRecreatedHub, reportGaps } from './sequence.ts';

export type { EventInfo };

/** The options of `eventHubTrigger`. */
export interface EventHubTriggerOptions<Row = object, Body = unknown>
  extends MessageOptions<Row, Body, EventInfo> {
  /** The name of the app setting, or the prefix of the settings, that says how to reach the namespace. */
  connection: string;
  /** The hub's name, or `'%SETTING%'`. */
  eventHubName: string;
  /** Default `'$Default'`. */
  consumerGroup?: string;
  /** Raise it when the hub is recreated, since sequence numbers then start again. Default 0. */
  epoch?: number;
  /**
   * Called, and awaited, after each commit that holds new events. If it throws, that is logged as a warning and the
   * batch still succeeds, since its rows are in. A crash just after a commit skips the call.
   */
  onCommit?: (result: WriteResult, source: CommitSource) => unknown;
}

/** Where the events of a commit came from. */
export interface CommitSource {
  /** The partition, such as `'0'`. */
  readonly partitionId: string;
  /** The name under which `offsets()` has the partition's last landed event. */
  readonly stream: string;
  /** The context that the host gave to the handler. */
  readonly context: HostContext;
}

/** What the handler uses of the host's `InvocationContext`. */
export interface HostContext {
  readonly invocationId?: string;
  readonly triggerMetadata?: Readonly<Record<string, unknown>>;
  log(message: string): void;
  warn(message: string): void;
}

/** What `app.eventHub` of `@azure/functions` takes. */
export interface EventHubRegistration {
  connection: string;
  eventHubName: string;
  consumerGroup?: string;
  cardinality: 'many';
  /** Without binary bodies, the host fails a whole batch for one that is not JSON, and rounds longs in the others. */
  dataType: 'binary';
  /** The host checkpoints even a batch whose handler threw, unless a retry is still to come. */
  retry: {
    strategy: 'exponentialBackoff';
    maxRetryCount: -1;
    minimumInterval: number;
    maximumInterval: number;
  };
  handler(messages: unknown, context: HostContext): Promise<void>;
}

/** In milliseconds. The host ends a function that runs for too long. */
const UPKEEP_TIME = 30_000;

const RULES: Rules<EventHubTriggerOptions> = {
  connection: required(
    secret({
      expected: "an app setting's name, not a connection string",
      accepts: (value) => TEXT.accepts(value) && !String(value).includes('='),
    }),
  ),
  eventHubName: required(TEXT),
  consumerGroup: TEXT,
  epoch: wholeNumber(0),
  onCommit: FUNCTION,
  ...MESSAGE_RULES,
};

/**
 * An Event Hubs function that appends or upserts each event exactly once. A bad event goes to the dead letters,
 * and during an outage the batch is retried until it succeeds. The dataset needs a declared or stored schema.
 *
 * @example
 * app.eventHub('land', eventHubTrigger(events, { connection: 'HUB', eventHubName: 'events', deadLetter: { to } }));
 */
export function eventHubTrigger<Row extends object = object, Body = unknown, const Options = unknown>(
  dataset: Dataset<Row>,
  options: EventHubTriggerOptions<NoInfer<JobRow<Row, Options>>, Body> & Compatible<Options, 'append'>,
): EventHubRegistration;
export function eventHubTrigger(dataset: Dataset, options: EventHubTriggerOptions): EventHubRegistration {
  if (!(dataset instanceof Dataset)) throw invalidOption('eventHubTrigger() takes a dataset() first.');
  checkMessageOptions('eventHubTrigger()', options, RULES);
  const { connection, eventHubName, consumerGroup, deadLetter, map, onCommit, ...settings } = options;
  const { epoch = 0, maintain, ...rest } = settings;
  const ref = Dataset.refOf(dataset);
  const request = endlessRequest('eventHubTrigger()', dataset.url, {
    ...rest,
    mode: rest.mode ?? 'append',
    deadLetter,
  });
  const upkeep = new StreamUpkeep(ref, request, { maintain });
  const reached = new Map<string, bigint>();
  const handled = new Map<string, number>();
  let schema: Promise<Schema> | undefined;

  async function append(messages: unknown, context: HostContext): Promise<void> {
    const { partition, partitionId, events } = readDelivery(
      messages,
      context.triggerMetadata ?? {},
      eventHubName,
    );
    schema ??= storeSchema(dataset, options.mergeSchema);
    const columns = await schema;

    const stream = `${partition}@${epoch}`;
    const source = { stream, describe: (number: number) => `event ${number} of ${partition}` };
    const mapped: (Message & { rows: MessageRows })[] = [];
    for (const event of events) {
      const body = bodyOf(event);
      const rows = await mapBody(body, columns, map && ((json) => map(json, event.info)));
      if (rows.length > 0) mapped.push({ partition: source, offset: event.info.sequenceNumber, body, rows });
    }

    const { markers } = await (await openTable(ref)).state();
    const { offset, time } = await positionOf(markers, stream);
    const commits: WriteResult[] = [];
    const batch = { ref, partition, stream, delivered: events, storedTime: time };
    const destination: Destination = {
      ref,
      request,
      deadLetters: deadLetter.to,
      reached,
      timeAt: (number) => latestTime(batch, Number(number)),
      async onCommit(result) {
        commits.push(result);
        try {
          await onCommit?.(result, { partitionId, stream, context });
        } catch (error) {
          context.warn(
            `Job ${result.jobId} committed to ${ref.url}, but onCommit failed: ${messageOf(error)}`,
          );
        }
      },
    };
    const committed = offset === undefined ? undefined : Number(offset);
    if (committed !== undefined) await refuseRecreatedHub(batch, committed);

    // Once the batch has landed, its gaps can no longer be found. So they are reported first.
    const position = { committed, handled: handled.get(stream), mayDropEvents: map !== undefined };
    reportGaps(context, partition, events, position);
    const jobs = await land(destination, mapped, (message) => message.rows);
    const { rows, rejected, dropped, warnings } = totalsOf(jobs);
    const last = events.at(-1)?.info.sequenceNumber;
    if (last !== undefined) handled.set(stream, Math.max(last, handled.get(stream) ?? last));

    context.log(
      `${partition}: ${counted(events.length, 'event')} gave ${counted(rows, 'row')} in ${dataset.url}.`,
    );
    if (rejected > 0)
      context.warn(`${partition}: ${counted(rejected, 'dead letter')} went to ${deadLetter.to.url}.`);
    if (dropped.length > 0) context.warn(`${partition}: ${describeDropped(dropped)}`);
    for (const warning of warnings) context.warn(warning);

    const deadline = AbortSignal.timeout(UPKEEP_TIME);
    for (const result of commits) await upkeep.afterCommit(result, deadline);
    await upkeep.idle();
    for (const warning of upkeep.takeWarnings()) context.warn(warning);
  }

  return {
    connection,
    eventHubName,
    ...(consumerGroup && { consumerGroup }),
    cardinality: 'many',
    dataType: 'binary',
    retry: {
      strategy: 'exponentialBackoff',
      maxRetryCount: -1,
      minimumInterval: 1000,
      maximumInterval: 60_000,
    },
    handler: (messages, context) =>
      append(messages, context).catch((error: unknown) => {
        schema = undefined;
        throw error;
      }),
  };
}

interface Totals extends Pick<WriteResult, 'rows' | 'rejected' | 'warnings'> {
  /** The sequence number of each row that was dropped for being at or below the committed one. */
  readonly dropped: readonly number[];
}

function totalsOf(jobs: readonly Landed[]): Totals {
  return {
    rows: jobs.reduce((sum, { result }) => sum + result.rows, 0),
    rejected: jobs.reduce((sum, { result }) => sum + result.rejected, 0),
    // The offsets of a job never fall, so the rows that it dropped are its first.
    dropped: jobs.flatMap(({ result, origins }) =>
      origins.slice(0, result.duplicates).map(({ message }) => message.offset),
    ),
    warnings: jobs.flatMap(({ result }) => result.warnings),
  };
}

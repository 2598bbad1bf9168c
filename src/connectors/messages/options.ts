import type { Dataset } from '../../api/dataset.ts';
import type { Rule, Rules } from '../../core/options.ts';
import {
  BOOLEAN,
  checkOptions,
  FUNCTION,
  invalidOption,
  OBJECT,
  oneOf,
  required,
  secret,
} from '../../core/options.ts';
import type { UpsertOptions } from '../../operations/options.ts';
import type { UpkeepOptions } from '../../operations/stream-upkeep.ts';
import { ENDLESS_UPSERT_RULES, refuseWholeTableOptions } from '../../streaming/endless.ts';
import { COMMIT_RULES, type CommitOptions } from '../../table/history.ts';
import type { MessageMap } from './map.ts';

/** The options that the Event Hubs trigger and the Kafka consumer share. */
export interface MessageOptions<Row = object, Body = unknown, Info = never>
  extends Omit<UpsertOptions<Row>, 'missingRows'>,
    UpkeepOptions,
    CommitOptions {
  /** Default `'append'`. */
  mode?: 'append' | 'upsert';
  /**
   * Where bad messages go. Each has its offset or sequence number as `position`, and its body as `record`, in Base64 if
   * it is not UTF-8. Of a message's several rows, those that fit still land. There is no `maxRows`, which would stop a
   * partition.
   */
  deadLetter: { to: Dataset };
  /**
   * Makes a row, a list of rows, or `null` for none, of a message's JSON. A whole number past 2^53 comes as a
   * `bigint`. If it throws, the message is a dead letter, unless the error is lakesink's own about a store or a table.
   * By default the JSON is the row.
   */
  map?: MessageMap<Row, Body, Info>;
  /** Add a message's new columns and fields to the dataset. Without it, such a message is a dead letter. */
  mergeSchema?: boolean;
}

export const MESSAGE_RULES: Rules<MessageOptions> = {
  deadLetter: required(secret({ ...OBJECT, expected: '{ to: dataset(…) }' })),
  map: FUNCTION,
  mergeSchema: BOOLEAN,
  maintain: BOOLEAN,
  mode: oneOf('append', 'upsert'),
  ...ENDLESS_UPSERT_RULES,
  ...COMMIT_RULES,
};

/** `call` is the user's, such as `consume()`. */
export function checkMessageOptions(
  call: string,
  options: Pick<MessageOptions, 'deadLetter'>,
  rules: Readonly<Record<string, Rule>>,
): void {
  refuseWholeTableOptions(call, options);
  checkOptions(call, options, rules);

  const { deadLetter } = options;
  if (!('to' in deadLetter))
    throw invalidOption(`In ${call}, deadLetter must be { to: dataset(…) }.`, { option: 'deadLetter' });
  if ('maxRows' in deadLetter) {
    throw invalidOption(
      `${call} takes no deadLetter.maxRows: a batch that passed it would be retried for ever. Leave it out.`,
      { option: 'deadLetter.maxRows' },
    );
  }
}

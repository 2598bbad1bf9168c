import { quoteAll } from '../../core/error.ts';
import type { Rules } from '../../core/options.ts';
import {
  FUNCTION,
  invalidOption,
  isObject,
  OBJECT,
  required,
  SIGNAL,
  secret,
  TEXT,
  wholeNumber,
} from '../../core/options.ts';
import type { WriteResult } from '../../operations/job.ts';
import type { CommitEvery } from '../../streaming/commit-every.ts';
import { checkMessageOptions, MESSAGE_RULES, type MessageOptions } from '../messages/options.ts';

/** What `map` gets besides a message's body. */
export interface MessageInfo {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
  readonly key: Buffer | null;
  /** A header that was sent more than once is a list. */
  readonly headers: Readonly<Record<string, Buffer | Buffer[] | null>>;
  /** When the message was created or appended, as its topic is set up. */
  readonly time: Date | undefined;
}

/** The options of `consume`. A tombstone reaches `map` as `null`. */
export interface ConsumeOptions<Row = object, Body = unknown> extends MessageOptions<Row, Body, MessageInfo> {
  /** Processes with the same group share the partitions. */
  groupId: string;
  topics: readonly string[];
  /** When to commit. Here `rows` counts messages, and `bytes` is 32 MiB by default, since they wait in memory. */
  commitEvery?: CommitEvery;
  /** Raise it when a topic is recreated, since its offsets then start again. For several topics, give it by name. Default 0. */
  epoch?: number | Readonly<Record<string, number>>;
  /** Further settings for the client's `consumer()`, in that client's own form, such as a session timeout. */
  consumer?: object;
  /**
   * Called, and awaited, after each commit. If it throws, that is a warning, since the rows are in. A crash just after a
   * commit skips the call.
   */
  onCommit?: (result: WriteResult) => unknown;
  /** Ends it: what has been read is committed, and the consumer leaves its group. */
  signal?: AbortSignal;
}

const EPOCH = wholeNumber(0);

const RULES: Rules<ConsumeOptions> = {
  groupId: required(TEXT),
  topics: required({
    expected: 'a list of one or more names',
    accepts: (value) => Array.isArray(value) && value.length > 0 && value.every(TEXT.accepts),
  }),
  commitEvery: OBJECT,
  epoch: {
    expected: 'a whole number, or one for each topic, as in { clicks: 1 }',
    accepts: (value) => (isObject(value) ? Object.values(value) : [value]).every(EPOCH.accepts),
  },
  consumer: secret(OBJECT),
  onCommit: FUNCTION,
  signal: SIGNAL,
  ...MESSAGE_RULES,
};

export function checkConsumeOptions(options: ConsumeOptions): void {
  checkMessageOptions('consume()', options, RULES);

  const { mode, missingColumns, existingRows } = options;
  if (mode === 'upsert' && !missingColumns && existingRows !== 'skip') {
    throw invalidOption(
      "In consume(), an upsert needs missingColumns: 'keep' leaves the stored value of a column that a message " +
        "lacks, and 'null' clears it.",
      { option: 'missingColumns' },
    );
  }
}

/** The epoch of each topic. */
export function epochsOf({ topics, epoch = 0 }: ConsumeOptions): ReadonlyMap<string, number> {
  const epochs = new Map(topics.map((topic) => [topic, typeof epoch === 'number' ? epoch : 0]));
  if (typeof epoch === 'number') {
    if (epoch === 0 || epochs.size === 1) return epochs;
    throw invalidOption(
      'In consume(), one epoch for several topics would land all of them again. Name the topic that was recreated, ' +
        `as in epoch: { ${JSON.stringify(topics[0])}: ${epoch} }.`,
      { option: 'epoch' },
    );
  }

  const unknown = Object.keys(epoch).filter((topic) => !epochs.has(topic));
  if (unknown.length > 0)
    throw invalidOption(`In consume(), epoch names ${quoteAll(unknown)}, which topics lacks.`, {
      option: 'epoch',
    });
  return new Map([...epochs, ...Object.entries(epoch)]);
}

// A table's properties and comments, as users give them. What a property means is up to the protocol.

import type { Rule, Rules } from '../../core/options.ts';
import { isRecord } from '../../schema/datum.ts';

/**
 * The properties and comments of a Delta table. `dataset` gives them to a new table. On an existing one a property that
 * differs is an error, and the comments stay as they are. `alter` changes them, and there null removes one.
 */
export interface SettingOptions<Removal extends null = never> {
  /** Such as `{ 'delta.enableDeletionVectors': 'true', owner: 'shop' }`. A number or a boolean is stored as text. */
  properties?: Readonly<Record<string, string | number | boolean | Removal>>;
  /** What the table holds, for catalogs to show. */
  comment?: string | Removal;
  /** What each column holds, such as `{ total: 'With tax' }`. */
  columnComments?: Readonly<Record<string, string | Removal>>;
}

/** The properties and comments that a job sets, or with null removes. All others stay as they are. */
export interface Settings {
  readonly properties: Readonly<Record<string, string | null>>;
  readonly comment?: string | null;
  readonly columnComments: Readonly<Record<string, string | null>>;
}

/** What settings would do to a table. */
export interface SettingsEffect {
  readonly changesTable: boolean;
  readonly warnings: string[];
}

/** Every reader of a table loads all of its settings. */
const MAX_LENGTH = 100_000;

const isText = (value: unknown): boolean => typeof value === 'string' && value.length <= MAX_LENGTH;
const isProperty = (value: unknown): boolean =>
  isText(value) || typeof value === 'boolean' || Number.isFinite(value);

function rulesFor(isRemoval: (value: unknown) => boolean): Rules<SettingOptions> {
  const text = `text of up to ${MAX_LENGTH} characters`;
  const byName = (expected: string, accepts: Rule['accepts']): Rule => ({
    expected,
    accepts: (given) =>
      isRecord(given) &&
      Object.entries(given).every(([name, value]) => name !== '' && (accepts(value) || isRemoval(value))),
  });
  return {
    properties: byName(`names, each with ${text}, such as { owner: 'shop' }`, isProperty),
    comment: { expected: text, accepts: (value) => isText(value) || isRemoval(value) },
    columnComments: byName(`columns, each with ${text}, such as { total: 'With tax' }`, isText),
  };
}

export const SETTING_RULES = rulesFor(() => false);
export const SETTING_CHANGE_RULES = rulesFor((value) => value === null);

/** Gives nothing if the options set nothing. The caller has checked them. */
export function settingsOf(options: SettingOptions<null>): Settings | undefined {
  const { properties = {}, comment, columnComments = {} } = options;
  const asText = Object.entries(properties).map(([name, value]) => [
    name,
    value === null ? null : `${value}`,
  ]);
  if (asText.length + Object.keys(columnComments).length === 0 && comment === undefined) return undefined;
  return { properties: Object.fromEntries(asText), comment, columnComments: { ...columnComments } };
}

/** The option to name in an error about all of these settings. */
export function optionOf({ properties, comment }: Settings): keyof SettingOptions {
  if (Object.keys(properties).length > 0) return 'properties';
  return comment === undefined ? 'columnComments' : 'comment';
}

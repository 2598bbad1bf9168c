// The flags for a Delta table's properties and comments.

import { type Command, InvalidArgumentError } from 'commander';
import { quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import type { SettingOptions } from '../table/metadata/settings.ts';
import { parseColumns } from './flags.ts';

export interface SettingChangeFlags extends Omit<SettingOptions, 'comment'> {
  /** `--no-comment` gives `false`. */
  readonly comment?: string | false;
  readonly unsetProperties?: readonly string[];
  readonly unsetColumnComments?: readonly string[];
}

export function addPropertiesFlag(command: Command): Command {
  const description = 'delta.enableDeletionVectors=true; repeat it for more';
  return command.option('--properties <name=value>', description, parseSetting);
}

export function addSettingFlags(command: Command): Command {
  return addPropertiesFlag(command.optionsGroup('For a Delta table:'))
    .option('--comment <text>', 'what the table holds')
    .option('--column-comments <column=text>', "'total=With tax'; repeat it for more", parseSetting);
}

export function addSettingChangeFlags(command: Command): Command {
  return addSettingFlags(command)
    .option('--unset-properties <names>', 'properties to remove: owner,team', parseColumns)
    .option('--no-comment', "remove the table's comment")
    .option('--unset-column-comments <columns>', 'the columns whose comments to remove', parseColumns);
}

/**
 * Adds one `name=value`. It takes no list, because a value may hold commas. It refuses an empty value, which usually
 * comes from a shell variable that is not set.
 */
function parseSetting(text: string, previous: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('Give a name and a value that is not empty, such as owner=shop.');
  // `a=1,delta.b=2` would be stored as one property, and `delta.b` would silently stay unset.
  if (/,\s*delta\.[\w.]+\s*=/i.test(value))
    throw new InvalidArgumentError('Repeat the flag for each property.');
  return { ...previous, [name.trim()]: value };
}

export function settingChanges(flags: SettingChangeFlags): SettingOptions<null> {
  return {
    properties: withRemovals(flags.properties, flags.unsetProperties),
    comment: flags.comment === false ? null : flags.comment,
    columnComments: withRemovals(flags.columnComments, flags.unsetColumnComments),
  };
}

function withRemovals<Value>(
  set: Readonly<Record<string, Value>> = {},
  unset: readonly string[] = [],
): Record<string, Value | null> {
  const both = unset.find((name) => Object.hasOwn(set, name));
  if (both !== undefined)
    throw invalidOption(`${quote(both)} is both set and unset. Take it out of one flag.`);
  return { ...set, ...Object.fromEntries(unset.map((name) => [name, null])) };
}

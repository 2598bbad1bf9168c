// The `delta.` properties that users may set: those that we honour, with the values that other engines can parse.

import { quote } from '../../../core/error.ts';
import { invalidOption } from '../../../core/options.ts';
import type { Settings } from '../../metadata/settings.ts';
import {
  APPEND_ONLY,
  CHANGE_FEED,
  CODEC,
  DELETION_VECTORS,
  MAPPING_MODE,
  STATS_AS_JSON,
  STATS_AS_STRUCT,
  STATS_COLUMNS,
  TXN_RETENTION,
} from '../log/properties.ts';

interface Values {
  /** The end of the sentence "The property must be …". */
  readonly expected: string;
  /** The value as it is stored, or nothing if the text is not a value of the property. */
  spell(text: string): string | undefined;
}

/** This property only asks for a feature in the protocol. It is not stored with the others. */
export const ZONELESS_TIMESTAMPS = 'delta.feature.timestampNtz';

function oneOf(...choices: string[]): Values {
  return {
    expected: choices.map(quote).join(' or '),
    spell: (text) => choices.find((choice) => choice.toLowerCase() === text.toLowerCase()),
  };
}

/** Spark parses these as 32-bit numbers. */
function wholeNumber(least: number): Values {
  return {
    expected: `a whole number, ${least} or more`,
    spell: (text) => (/^-?\d{1,9}$/.test(text) && Number(text) >= least ? `${Number(text)}` : undefined),
  };
}

const BOOLEAN = oneOf('true', 'false');

/** delta-rs needs the word `interval`, and reads only one term. */
const INTERVAL: Values = {
  expected: "a whole number of weeks, days, hours, minutes or seconds, such as 'interval 30 days'",
  spell(text) {
    const [, amount, unit] =
      /^(?:interval +)?(\d{1,7}) +((?:week|day|hour|minute|second)s?)$/i.exec(text) ?? [];
    return unit && `interval ${amount} ${unit.toLowerCase()}`;
  },
};

const COLUMN_PATH = /(?:\w+|`[^`]+`)(?:\.(?:\w+|`[^`]+`))*/.source;
const COLUMN_PATHS = new RegExp(`^${COLUMN_PATH}(?: *, *${COLUMN_PATH})*$`);

const COLUMNS: Values = {
  expected:
    "a list such as 'id,address.city', with backticks around a name that has other than A-Z, digits and _",
  spell: (text) => (COLUMN_PATHS.test(text) ? text : undefined),
};

const ONLY_REMOVED: Values = {
  expected: 'null, since with it a table forgets its idempotency keys, offsets and loaded files',
  spell: () => undefined,
};

const SETTABLE = new Map<string, Values>([
  [APPEND_ONLY, BOOLEAN],
  [STATS_AS_JSON, BOOLEAN],
  [STATS_AS_STRUCT, BOOLEAN],
  ['delta.checkpointInterval', wholeNumber(1)],
  [MAPPING_MODE, oneOf('name')],
  ['delta.dataSkippingNumIndexedCols', wholeNumber(-1)],
  [STATS_COLUMNS, COLUMNS],
  ['delta.deletedFileRetentionDuration', INTERVAL],
  [CHANGE_FEED, BOOLEAN],
  [DELETION_VECTORS, BOOLEAN],
  ['delta.enableExpiredLogCleanup', BOOLEAN],
  [ZONELESS_TIMESTAMPS, oneOf('supported')],
  ['delta.isolationLevel', oneOf('Serializable', 'WriteSerializable')],
  ['delta.logRetentionDuration', INTERVAL],
  [TXN_RETENTION, ONLY_REMOVED],
]);

/** Each property that asks for a feature, with the value that does. */
const FEATURES = [
  { property: APPEND_ONLY, value: 'true', feature: 'appendOnly' },
  { property: CHANGE_FEED, value: 'true', feature: 'changeDataFeed' },
  { property: MAPPING_MODE, value: 'name', feature: 'columnMapping' },
  { property: DELETION_VECTORS, value: 'true', feature: 'deletionVectors' },
  { property: ZONELESS_TIMESTAMPS, value: 'supported', feature: 'timestampNtz' },
];

/** These cannot be removed, since the table's files and columns come to depend on them. */
const PERMANENT = [MAPPING_MODE, ZONELESS_TIMESTAMPS];

/** The properties with their names and values as they are stored. Throws for one that we do not honour. */
export function checkedProperties(settings: Settings | undefined): Map<string, string | null> {
  const checked = new Map<string, string | null>();
  for (const [given, value] of Object.entries(settings?.properties ?? {})) {
    const name = canonicalName(given);
    if (checked.has(name)) refuse(name, 'is there twice. Take one out.');
    if (value === null && PERMANENT.includes(name)) refuse(name, 'cannot be removed.');
    checked.set(name, value === null ? null : checkedValue(name, value));
  }
  return checked;
}

/** Spark takes the name of a `delta.` property in any letter case, and finds it in a table only in its own. */
function canonicalName(given: string): string {
  const lower = given.trim().toLowerCase();
  if (lower.startsWith('lakesink.')) refuse(given, 'starts with a prefix that lakesink keeps for itself.');
  if (!lower.startsWith('delta.')) return given;
  if (lower === CODEC) refuse(given, 'follows the option compression. Give that instead.');

  const names = [...SETTABLE.keys()];
  const offered = names.filter((name) => SETTABLE.get(name) !== ONLY_REMOVED);
  return (
    names.find((name) => name.toLowerCase() === lower) ??
    refuse(given, `is not one that lakesink honours. Those are ${offered.join(', ')}.`)
  );
}

function checkedValue(name: string, text: string): string {
  return (
    storedValue(name, text) ?? refuse(name, `must be ${SETTABLE.get(name)?.expected}, not ${quote(text)}.`)
  );
}

/** A value as we would store it, or nothing if we would not. */
export function storedValue(name: string, text: string): string | undefined {
  const values = SETTABLE.get(name);
  return values ? values.spell(text.trim()) : text;
}

function refuse(name: string, reason: string): never {
  throw invalidOption(`The property ${quote(name)} ${reason}`, { option: 'properties' });
}

/** The feature that a checked property asks for, if any. */
export function featureAskedBy(name: string, value: string | null): string | undefined {
  return FEATURES.find((entry) => entry.property === name && entry.value === value)?.feature;
}

export function askedFeatures(settings: Settings | undefined): string[] {
  return [...checkedProperties(settings)].flatMap(([name, value]) => featureAskedBy(name, value) ?? []);
}

export function propertiesThatEnable(feature: string): Record<string, string> {
  const asking = FEATURES.filter((entry) => entry.feature === feature);
  return Object.fromEntries(asking.map(({ property, value }) => [property, value]));
}

/** For messages: the call that gives a table a feature, if there is one. */
export function callThatEnables(feature: string): string | undefined {
  const asking = FEATURES.find((entry) => entry.feature === feature);
  return asking && callThatSets(asking.property, asking.value);
}

export function callThatSets(property: string, value: string | null): string {
  return `alter({ properties: { ${quote(property)}: ${quote(value)} } })`;
}

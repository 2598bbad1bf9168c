// What a job's properties and comments make of a table's `metaData`, and how they compare with what it has.

import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../../core/error.ts';
import { invalidOption } from '../../../core/options.ts';
import type { Settings, SettingsEffect } from '../../metadata/settings.ts';
import type { MetaData } from '../log/actions.ts';
import type { Definition } from '../log/features.ts';
import { type Configured, FORMER_PROPERTIES, propertyOf } from '../log/properties.ts';
import { schemaJson } from '../log/schema-json.ts';
import { protocolWarnings, withFeatures } from './protocol.ts';
import {
  askedFeatures,
  callThatSets,
  checkedProperties,
  featureAskedBy,
  storedValue,
  ZONELESS_TIMESTAMPS,
} from './settable.ts';

/** The properties that a table has once these settings are in. A new table has no `metaData` yet. */
export function propertiesAfter(
  metaData: Configured | undefined,
  settings: Settings | undefined,
): Configured {
  const properties = new Map(Object.entries(metaData?.configuration ?? {}));
  for (const [name, value] of checkedProperties(settings)) {
    properties.delete(FORMER_PROPERTIES.get(name) ?? name);
    if (value === null || name === ZONELESS_TIMESTAMPS) properties.delete(name);
    else properties.set(name, value);
  }
  return { configuration: Object.fromEntries(properties) };
}

export function withComments(metaData: MetaData, settings: Settings | undefined): MetaData {
  if (!settings) return metaData;
  const { description: stored, ...rest } = metaData;
  const { comment: description = stored, columnComments } = settings;

  const schema = schemaJson(metaData);
  const fields = schema.fields.map((field) =>
    Object.hasOwn(columnComments, field.name)
      ? { ...field, metadata: { ...field.metadata, comment: columnComments[field.name] ?? undefined } }
      : field,
  );
  return {
    ...rest,
    ...(typeof description === 'string' && { description }),
    schemaString: JSON.stringify({ ...schema, fields }),
  };
}

/** The first of the properties that a table does not have as given. One whose feature the protocol lacks has no effect. */
function differingProperty({ protocol, metaData }: Definition, settings: Settings): string | undefined {
  return [...checkedProperties(settings)].find(([name, value]) => {
    const feature = featureAskedBy(name, value);
    if (feature && withFeatures(protocol, [feature]) !== protocol) return true;
    if (name === ZONELESS_TIMESTAMPS) return false;

    const stored = propertyOf(metaData, name);
    return value !== (stored === undefined ? null : storedValue(name, stored));
  })?.[0];
}

/** Checks the properties of a job that is no `alter`. It may only give them to a table that it creates. */
export function checkSameProperties(
  url: string,
  table: Definition | undefined,
  settings: Settings | undefined,
): void {
  const wanted = checkedProperties(settings);
  const name = table && settings && differingProperty(table, settings);
  if (!name) return;

  const [stored, value] = [propertyOf(table.metaData, name), wanted.get(name) ?? null];
  const found = stored === undefined || stored === value ? 'not in effect' : quote(stored);
  throw invalidOption(
    `In ${url} the property ${quote(name)} is ${found}, and properties gives ${quote(value)}. Leave it out to follow ` +
      `the table, or change the table once with ${callThatSets(name, value)}.`,
    { option: 'properties' },
  );
}

export function effectOfSettings(url: string, table: Definition, settings: Settings): SettingsEffect {
  const { protocol, metaData } = table;
  const commented = withComments(metaData, settings);
  return {
    changesTable:
      differingProperty(table, settings) !== undefined ||
      commented.description !== metaData.description ||
      !isDeepStrictEqual(schemaJson(commented), schemaJson(metaData)),
    warnings: protocolWarnings(url, protocol, askedFeatures(settings)),
  };
}

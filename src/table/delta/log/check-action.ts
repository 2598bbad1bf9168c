// Checks each action as it is read, so that all other code can trust the types in `actions.ts`.

import { quote } from '../../../core/error.ts';
import { isObject } from '../../../core/options.ts';
import { parseWithNumbersAsText } from '../../../schema/text.ts';
import type { DataType, Schema } from '../../../schema/types.ts';
import { ACTION_TYPES, type Action, type DomainMetadata, type MetaData } from './actions.ts';
import { parseJson } from './damage.ts';

type Fields = Record<string, unknown>;

/** No checkpoint holds a `cdc`, whose fields are some of those of an `add`. */
const CHECKED_TYPES = { ...ACTION_TYPES, cdc: ACTION_TYPES.add };

/** The fields that a reader cannot do without, by the name of the struct that holds them. */
const REQUIRED: Readonly<Record<string, readonly string[] | undefined>> = {
  protocol: ['minReaderVersion', 'minWriterVersion'],
  metaData: ['id', 'schemaString'],
  add: ['path', 'size'],
  remove: ['path'],
  cdc: ['path', 'size'],
  txn: ['appId', 'version'],
  domainMetadata: ['domain'],
  sidecar: ['path', 'sizeInBytes'],
  deletionVector: ['storageType', 'pathOrInlineDv', 'sizeInBytes', 'cardinality'],
};

/** The integers that cannot be negative, and with which we calculate. */
const COUNTS = new Set([
  'minReaderVersion',
  'minWriterVersion',
  'size',
  'sizeInBytes',
  'offset',
  'cardinality',
]);

/** We parse the properties of Delta and our own. The longest lists the columns that get statistics. */
const PARSED_PROPERTY = /^(?:delta|lakesink)\./;
const MAX_PROPERTY_LENGTH = 1024 * 1024;

/** Throws a plain `Error` that says what is wrong with the line. */
export function parseAction(line: string): Action {
  const action = parseJson(line);
  if (!isObject(action) || Object.keys(action).length === 0) throw new Error('it is no action');

  const { txn } = action as { txn?: Fields };
  if (Number.isInteger(txn?.version) && !Number.isSafeInteger(txn?.version)) {
    // `JSON.parse` has rounded it.
    const exact = (parseWithNumbersAsText(line) as { txn: { version: string } }).txn.version;
    if (/^-?\d+$/.test(exact)) Object.assign(txn as Fields, { version: BigInt(exact) });
  }
  return checkedAction(action as Fields);
}

/** Normalizes an action in place. Throws a plain `Error` if a field is missing or has another type than the protocol's. */
export function checkedAction(action: Fields): Action {
  for (const kind in action) {
    const fields = action[kind] as Fields | null;
    if (fields === null) delete action[kind];
    if (fields === null || !Object.hasOwn(CHECKED_TYPES, kind)) continue;

    if (!isObject(fields)) throw new Error(`its ${kind} is not an object`);
    checkStruct(kind, CHECKED_TYPES[kind as keyof typeof CHECKED_TYPES].fields, fields);
    if (kind === 'txn') fields.version = BigInt(fields.version as number | bigint);
    if (kind === 'add' || kind === 'cdc') fields.partitionValues ??= {};
    if (kind === 'metaData') {
      fields.partitionColumns ??= [];
      fields.configuration ??= {};
    }
  }

  const { metaData, domainMetadata } = action as Action;
  if (metaData) checkProperties(metaData);
  if (domainMetadata && !domainMetadata.removed) checkDomain(domainMetadata);
  return action;
}

function checkStruct(struct: string, schema: Schema, fields: Fields): void {
  for (const name in fields) if (fields[name] === null) delete fields[name];

  for (const { name, type } of schema) {
    // A checkpoint gives a long past 2^53 as a bigint, and only a `txn` needs all its digits.
    if (typeof fields[name] === 'bigint' && name !== 'version') fields[name] = Number(fields[name]);
    const value = fields[name];

    const isValid = value === undefined ? !REQUIRED[struct]?.includes(name) : hasType(name, type, value);
    if (!isValid) throw new Error(`its ${struct} has no valid ${name}`);
    if (value === undefined || type.kind !== 'struct') continue;

    // Some writers give a checkpoint a struct of nulls in place of a null.
    if (Object.values(value as Fields).every((member) => member === null)) delete fields[name];
    else checkStruct(name, type.fields, value as Fields);
  }
}

function hasType(name: string, { kind }: DataType, value: unknown): boolean {
  switch (kind) {
    case 'int':
    case 'long':
      if (COUNTS.has(name)) return Number.isSafeInteger(value) && (value as number) >= 0;
      return typeof value === 'bigint' || Number.isInteger(value);
    case 'array':
      return Array.isArray(value) && value.every(isText);
    case 'map':
      return isObject(value) && Object.values(value).every((item) => item === null || isText(item));
    case 'struct':
      return isObject(value);
    default:
      return typeof value === kind;
  }
}

function isText(value: unknown): boolean {
  return typeof value === 'string';
}

function checkProperties({ configuration }: MetaData): void {
  for (const [name, value] of Object.entries(configuration)) {
    if (PARSED_PROPERTY.test(name) && value !== null && value.length > MAX_PROPERTY_LENGTH)
      throw new Error(`its property ${quote(name)} is longer than 1 MiB`);
  }
}

/** For each domain that a writer reads, whether its configuration has the shape that the protocol gives it. */
const DOMAINS = new Map<string, (configuration: Fields) => boolean>([
  ['delta.rowTracking', ({ rowIdHighWaterMark }) => Number.isSafeInteger(rowIdHighWaterMark ?? -1)],
  [
    'delta.clustering',
    ({ clusteringColumns: paths = [] }) => Array.isArray(paths) && paths.flat().every(isText),
  ],
]);

function checkDomain({ domain, configuration = '{}' }: DomainMetadata): void {
  const isValid = DOMAINS.get(domain);
  if (!isValid) return;
  const subject = `the configuration of its domain ${quote(domain)}`;
  const parsed = parseJson(configuration, subject);
  if (!isObject(parsed) || !isValid(parsed as Fields)) throw new Error(`${subject} is not valid`);
}

// The `stats` of a file that we add. A bound is left out unless every reader parses it to one that holds.

import type { ColumnStats } from '../../../formats/format.ts';
import { fromText, toJson } from '../../../schema/text.ts';
import { millisOf } from '../../../schema/time.ts';
import type { DataType } from '../../../schema/types.ts';
import type { TableMetadata } from '../../metadata/metadata.ts';
import type { StagedDataFile } from '../../transaction.ts';
import type { Add } from '../log/actions.ts';
import { parseStats } from '../log/file-stats.ts';
import type { LogState } from '../log/log.ts';
import { statsColumns, statsPath } from '../log/properties.ts';
import { nestedFields } from '../log/schema-json.ts';
import { clusteringColumns } from './schema-checks.ts';
import { propertiesAfter } from './settings.ts';

const DEFAULT_INDEXED_COLUMNS = 32;
const STRING_PREFIX_LENGTH = 32;
const DIGITS_OF_DOUBLE = 15;
const HIGHEST_CHARACTER = '\u{10FFFF}';

/** Other readers parse only the years 1 to 9999. */
const FOUR_DIGIT_YEAR = /^(?!0000)\d{4}-/;

const COLUMN_STATS = /^"(?:minValues|maxValues|nullCount)"/;
const STRING_OR_PUNCTUATION = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],]/g;

/** JSON text at the leaves, since `JSON.stringify` cannot write every long and decimal. */
type Tree = Map<string, Tree | string>;

/** Gives a function that makes the `stats` of files with this metadata. */
export function statisticsWriter(
  state: LogState | undefined,
  metadata: TableMetadata,
): (file: Pick<StagedDataFile, 'rows' | 'stats'>) => string {
  const types = indexedTypes(state, metadata);

  return ({ rows, stats = [] }) => {
    const tree: Tree = new Map([['numRecords', JSON.stringify(rows)]]);
    for (const column of stats) {
      const type = types.get(JSON.stringify(column.path));
      if (!type) continue;
      const [min, max] = [boundJson(type, column, 'min'), boundJson(type, column, 'max')];
      if (min !== undefined && max !== undefined) {
        setLeaf(tree, ['minValues', ...column.path], min);
        setLeaf(tree, ['maxValues', ...column.path], max);
      }
      setLeaf(tree, ['nullCount', ...column.path], JSON.stringify(column.nulls));
    }
    return treeJson(tree);
  };
}

/**
 * The `stats` of a file that gets a deletion vector. Its bounds still hold, but may be no values of a live row, so no
 * reader may answer `MIN` or `MAX` from them. They keep their text, since `JSON.parse` would round longs and decimals.
 */
export function withWideBounds(add: Add, numRecords: number): string {
  const isValid = parseStats(add).numRecords !== undefined;
  const kept = (isValid ? membersOf(add.stats as string) : []).filter((member) => COLUMN_STATS.test(member));
  return `{${[`"numRecords":${numRecords}`, ...kept, '"tightBounds":false'].join(',')}}`;
}

/** The text of each `"name":value` of a JSON object. */
function membersOf(json: string): string[] {
  const members: string[] = [];
  let depth = 0;
  let start = json.indexOf('{') + 1;
  for (const { 0: token, index } of json.matchAll(STRING_OR_PUNCTUATION)) {
    if (depth === 1 && (token === ',' || token === '}')) {
      members.push(json.slice(start, index).trim());
      start = index + 1;
    }
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
  }
  return members;
}

/**
 * The type of each field that gets statistics, by the JSON of its physical path: those that the table's properties
 * choose, and those that it is clustered by. A struct has none, and nor has a field inside an array or a map.
 */
function indexedTypes(
  state: LogState | undefined,
  { columns, settings }: TableMetadata,
): Map<string, DataType> {
  const properties = propertiesAfter(state?.metaData, settings);
  const count = Number(
    properties.configuration['delta.dataSkippingNumIndexedCols'] ?? DEFAULT_INDEXED_COLUMNS,
  );
  const named = statsColumns(properties);
  const clustered = state ? clusteringColumns(state) : [];

  const leaves = nestedFields(columns).filter(
    ({ field, isInCollection }) => !isInCollection && field.type.kind !== 'struct',
  );
  const types = new Map<string, DataType>();
  for (const [index, { field, path }] of leaves.entries()) {
    const physicalPath = path.map(({ name, physicalName = name }) => physicalName);
    const isChosen = named
      ? named.some((chosen) => `${statsPath(path)}.`.startsWith(`${chosen}.`))
      : count < 0 || index < count;
    if (isChosen || clustered.includes(physicalPath[0])) types.set(JSON.stringify(physicalPath), field.type);
  }
  return types;
}

function boundJson(type: DataType, stats: ColumnStats, side: 'min' | 'max'): string | undefined {
  const text = stats[side];
  const datum = text === undefined ? undefined : fromText(type, text);
  if (text === undefined || datum === undefined) return undefined;

  switch (type.kind) {
    case 'byte':
    case 'short':
    case 'int':
    case 'long':
      return toJson(type, datum);
    case 'decimal':
      return survivesDouble(text) ? toJson(type, datum) : undefined;
    case 'float':
    case 'double':
      // A float is written with all the digits of its value, so that it stays a bound if the column is widened.
      return Number.isFinite(datum) ? toJson({ kind: 'double' }, datum) : undefined;
    case 'string':
      return JSON.stringify(shortBound(text, side));
    case 'date':
      return FOUR_DIGIT_YEAR.test(text) ? toJson(type, datum) : undefined;
    case 'timestamp':
    case 'timestamp_ntz':
      // The protocol cuts both bounds down to milliseconds, and readers allow for that.
      return FOUR_DIGIT_YEAR.test(text) ? toJson(type, BigInt(millisOf(datum as bigint)) * 1000n) : undefined;
    default:
      return undefined;
  }
}

/** Trino parses a decimal bound as a double, and would skip a file whose bound that rounds inward. */
function survivesDouble(decimal: string): boolean {
  const [whole, fraction = ''] = decimal.replace('-', '').split('.');
  const digits = (whole + fraction.replace(/0+$/, '')).replace(/^0+/, '');
  return digits.length <= DIGITS_OF_DOUBLE;
}

function shortBound(text: string, side: 'min' | 'max'): string {
  const characters = [...text];
  if (side === 'min') return characters.slice(0, STRING_PREFIX_LENGTH).join('');

  const end = characters.findIndex(
    (character, at) => at >= STRING_PREFIX_LENGTH && character !== HIGHEST_CHARACTER,
  );
  return end < 0 ? text : characters.slice(0, end).join('') + HIGHEST_CHARACTER;
}

function setLeaf(tree: Tree, [name, ...rest]: readonly string[], json: string): void {
  if (rest.length === 0) {
    tree.set(name, json);
    return;
  }
  if (!tree.has(name)) tree.set(name, new Map());
  setLeaf(tree.get(name) as Tree, rest, json);
}

function treeJson(tree: Tree | string): string {
  if (typeof tree === 'string') return tree;
  return `{${Array.from(tree, ([name, child]) => `${JSON.stringify(name)}:${treeJson(child)}`).join(',')}}`;
}

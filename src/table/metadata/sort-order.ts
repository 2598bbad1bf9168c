// A table's `sortBy`. Files in any order suit a table, so unlike its layout it can be altered while jobs run.

import { isDeepStrictEqual } from 'node:util';
import { LakesinkError, quote } from '../../core/error.ts';
import { invalidOption, type Rule, TEXT } from '../../core/options.ts';
import { findColumn } from '../../schema/column-names.ts';
import { type Field, isNested, typeName } from '../../schema/types.ts';
import { WriteConflict } from '../errors.ts';
import type { TableMetadata } from './metadata.ts';

type SortOrder = TableMetadata['sortBy'];

export const SORT_RULE: Rule = {
  expected: "a column's name, or a list of different ones",
  accepts(value) {
    const names = [value].flat();
    return names.every(TEXT.accepts) && new Set(names).size === names.length;
  },
};

/** If none is given, the order follows `previous`. */
export function chooseOrder(given: string | SortOrder, previous: SortOrder): SortOrder {
  const names = [given ?? previous ?? []].flat();
  return names.length > 0 ? names : undefined;
}

/** For a job that may not change the order of the table at `url`. */
export function checkSameOrder(given: SortOrder, stored: SortOrder, url: string): void {
  if (given === undefined || isDeepStrictEqual(given, stored ?? [])) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `${url} has ${stored ? `sortBy ${quote(stored)}` : 'no sortBy'}, and this job has ${quote(given)}. Leave sortBy ` +
      `out to follow the dataset, or change the dataset once with alter({ sortBy: ${quote(given)} }).`,
    { option: 'sortBy' },
  );
}

/** The metadata that a job gives the table at `url`, with the order that the table has by the job's commit. */
export function withOrderOf({ sortBy }: TableMetadata, own: TableMetadata, url: string): TableMetadata {
  const canSort = (name: string): boolean =>
    own.columns.some((field) => field.name === name && isSortable(field));
  if (!sortBy || own.columns.length === 0 || sortBy.every(canSort)) return { ...own, sortBy };
  throw new WriteConflict(
    `While this job ran, another gave ${url} sortBy ${quote(sortBy)}, which this job's columns do not allow.`,
  );
}

export function isSortable({ type }: Field): boolean {
  return !isNested(type) && type.kind !== 'json';
}

export function checkSortColumns({ columns, partitions, sortBy = [] }: TableMetadata): void {
  for (const column of sortBy) {
    const refusal = (problem: string): LakesinkError =>
      invalidOption(`sortBy: column ${quote(column)} ${problem}`, { option: 'sortBy', column });
    if (partitions.some(({ name }) => name === column))
      throw refusal('is a partition column, so it has one value in each file. Leave it out.');

    const field = findColumn(columns, column, 'sortBy');
    if (!isSortable(field)) throw refusal(`is ${typeName(field.type)}, which has no order. Sort by another.`);
  }
}

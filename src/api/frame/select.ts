// `select`, `drop` and `rename`, which pass on the input's own columns, so that no value is converted or copied.

import { reshape, takeColumns } from '../../batch/batch.ts';
import { rejectUnknownColumns } from '../../batch/check-rows.ts';
import type { Step } from '../../batch/hidden-values.ts';
import { hideInError, renameInError, scanHiding, scanRenaming } from '../../batch/hidden-values.ts';
import type { ScanRequest } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { findColumn } from '../../schema/column-names.ts';
import { isRecord } from '../../schema/datum.ts';
import type { Field, Schema } from '../../schema/types.ts';
import { derivePlan, type FramePlan, mapBatches, withScan } from './plan.ts';

interface ColumnMap extends Step {
  readonly method: 'select' | 'drop' | 'rename';
  /** The input's columns that the user named. Each must exist. */
  readonly named: readonly string[];
  /** The input column that gives a column of the result, if one can. */
  toInput(name: string): string | undefined;
}

export function selectPlan(input: FramePlan, named: readonly string[]): FramePlan {
  const names = checkNames('select', named);
  const keep = (name: string): string | undefined => (names.has(name) ? name : undefined);
  return mapColumns(input, { method: 'select', named, toOutput: keep, toInput: keep });
}

export function dropPlan(input: FramePlan, named: readonly string[]): FramePlan {
  const names = checkNames('drop', named);
  const keep = (name: string): string | undefined => (names.has(name) ? undefined : name);
  return mapColumns(input, { method: 'drop', named, toOutput: keep, toInput: keep });
}

export function renamePlan(input: FramePlan, names: Readonly<Record<string, string | undefined>>): FramePlan {
  if (!isRecord(names))
    throw invalidOption(`rename takes an object such as { qty: 'quantity' }, not ${quote(names)}.`);
  const newNames = new Map(Object.entries(names));
  const oldNames = new Map(Array.from(newNames, ([from, to]) => [to, from]));
  checkNames('rename', [...newNames.values()]);

  return mapColumns(input, {
    method: 'rename',
    named: [...newNames.keys()],
    toOutput: (name) => newNames.get(name) ?? name,
    toInput: (name) => oldNames.get(name) ?? (newNames.has(name) ? undefined : name),
  });
}

function checkNames(method: string, names: readonly unknown[]): Set<unknown> {
  const distinct = new Set(names);
  const areNames = names.every((name) => typeof name === 'string' && name !== '');
  if (areNames && names.length > 0 && distinct.size === names.length) return distinct;
  throw invalidOption(`${method} takes one or more different column names, not ${quote(names)}.`);
}

function mapColumns(input: FramePlan, map: ColumnMap): FramePlan {
  const [scanInput, inError] =
    map.method === 'rename' ? [scanRenaming, renameInError] : [scanHiding, hideInError];
  const plan = derivePlan(input, async (source, request) => {
    const inner = inputRequest(request, map);
    const scan = await scanInput(source, inner, map);
    // A source with no rows has only the columns that were asked of it, so the names cannot be checked against it.
    if (scan.schema.some(({ name }) => !inner.types?.has(name))) checkNamed(scan.schema, map);

    let given = scan.schema;
    let output = outputOf(given, map, request);
    return mapBatches({ ...scan, schema: output.known }, (batch) => {
      if (batch.length > 0) checkNamed(batch.schema, map);
      if (batch.schema !== given) [given, output] = [batch.schema, outputOf(batch.schema, map, request)];

      const { schema, places, known, unknown } = output;
      const whole = reshape(batch, { schema, columns: places.map((at) => batch.columns[at]) });
      return unknown.length === 0 ? whole : takeColumns(rejectUnknownColumns(whole, unknown, request), known);
    });
  });

  async function count(countInput: () => Promise<number>): Promise<number> {
    // Opening a scan checks the names, and decodes no row.
    await withScan(plan, async () => {});
    return countInput().catch((error: unknown) => Promise.reject(inError(error, map)));
  }
  const countInput = input.count;
  return { ...plan, count: countInput && (() => count(countInput)) };
}

/** The consumer's request, in the input's names. The input may have other columns, whose types are free to change. */
function inputRequest(request: ScanRequest, { toInput, toOutput }: ColumnMap): ScanRequest {
  const { types = [], stored = [], times = [], closed, mayWiden } = request;
  const inInput = (names: Iterable<string>): Set<string> =>
    new Set([...names].flatMap((name) => toInput(name) ?? []));

  function mayWidenInput(from: Field | undefined, to: Field): boolean {
    const name = toOutput(to.name);
    if (name === undefined || isUnknown(name, request)) return true;
    return !closed && mayWiden?.(from && { ...from, name }, { ...to, name }) === true;
  }

  const inputTypes = [...types].flatMap(([output, type]) => {
    const name = toInput(output);
    return name === undefined ? [] : [[name, type] as const];
  });
  return {
    ...request,
    types: new Map(inputTypes),
    stored: inInput(stored),
    times: inInput(times),
    wanted: undefined,
    closed: false,
    mayWiden: mayWidenInput,
  };
}

function isUnknown(name: string, { closed, types }: ScanRequest): boolean {
  return closed === true && !types?.has(name);
}

function checkNamed(schema: Schema, { named, method }: ColumnMap): void {
  for (const name of named) findColumn(schema, name, method);
}

/** The result's columns. */
interface Output {
  readonly schema: Schema;
  /** The place of each in the input. */
  readonly places: readonly number[];
  /** Those that the consumer takes. */
  readonly known: Schema;
  /** The others. A value in one of them makes a bad row. */
  readonly unknown: Schema;
}

function outputOf(input: Schema, { method, named, toOutput }: ColumnMap, request: ScanRequest): Output {
  const places = [...input.keys()].filter((at) => toOutput(input[at].name) !== undefined);
  if (method === 'select') places.sort((a, b) => named.indexOf(input[a].name) - named.indexOf(input[b].name));
  const schema = places.map((at) => ({ ...input[at], name: toOutput(input[at].name) as string }));

  const seen = new Set<string>();
  for (const { name } of schema) {
    if (seen.has(name)) {
      const message = `rename would give two columns named ${quote(name)}. Drop or rename the other one too.`;
      throw invalidOption(message, { column: name });
    }
    seen.add(name);
  }
  const unknown = schema.filter(({ name }) => isUnknown(name, request));
  const known = schema.filter(({ name }) => !isUnknown(name, request));
  return { schema, places, known, unknown };
}

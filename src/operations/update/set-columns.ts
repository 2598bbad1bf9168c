// Applies the `set` of an update to stored rows. Only the values that it changes pass through JavaScript and back.

import { isDeepStrictEqual } from 'node:util';
import { type Batch, reshape } from '../../batch/batch.ts';
import { applyChecks } from '../../batch/check-rows.ts';
import { Column } from '../../batch/column.ts';
import { nullInRequired, typeMismatch } from '../../batch/problems.ts';
import { type Problem, rowError, type ScanRequest } from '../../batch/source.ts';
import { toRows } from '../../batch/to-rows.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { findColumn } from '../../schema/column-names.ts';
import { type Datum, isRecord, type Row } from '../../schema/datum.ts';
import { quoteValue } from '../../schema/outline.ts';
import { fromBareText } from '../../schema/stored.ts';
import type { Field } from '../../schema/types.ts';
import { fromDeclaredValue } from '../../schema/value.ts';
import type { ColumnRules } from '../../table/metadata/evolve.ts';
import { allColumns, type TableMetadata } from '../../table/metadata/metadata.ts';
import { requiredColumns } from '../../writer/task.ts';

/** New values by column, or a function that gives them for each row. */
export type Assignments = Row | ((row: Row) => unknown);

/** A value from the command line. Like a CSV field it has no kind of its own, and is parsed as its column's type. */
export class BareText {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** The new values of one row, by the indexes of their columns. */
type Patch = ReadonlyMap<number, Datum>;

/** A job that updates rows has no dead letters, so messages must not advise them. */
const NO_ADVICE: ScanRequest = { reject() {} };

export function checkAssignments(set: unknown): void {
  if (typeof set === 'function' || (isRecord(set) && Object.keys(set).length > 0)) return;
  throw invalidOption(
    `update needs the columns to set, such as { paid: true }, or a function that gives them. It was given ${quoteValue(set)}.`,
    { option: 'set' },
  );
}

/** Gives the step that sets the columns in a batch of stored rows. Values that are the same for all rows are checked at once. */
export function columnSetter(
  metadata: TableMetadata,
  rules: ColumnRules,
  set: Assignments,
  bigint: boolean,
): (batch: Batch) => Promise<Batch> {
  const columns = allColumns(metadata);
  const checks = { columns, times: new Map(), required: requiredColumns(metadata, rules) };

  function patchOf(values: [string, unknown][], fail: (problem: Problem) => never): Patch {
    return new Map(
      values.map(([name, value]) => {
        const field = settableColumn(name);
        if (value === undefined) fail(undefinedIn(name));
        const input = { ...field, type: rules.types.get(name) ?? field.type };
        const isBare = value instanceof BareText;
        const datum = isBare ? fromBareText(input.type, value.text) : fromDeclaredValue(input.type, value);
        if (datum === undefined) fail(typeMismatch(NO_ADVICE, input, isBare ? value.text : value));
        return [columns.indexOf(field), datum];
      }),
    );
  }

  function settableColumn(name: string): Field {
    const rule = metadata.partitions.find((column) => column.name === name)?.rule;
    if (!rule) return findColumn(columns, name, 'set');
    throw invalidOption(
      `set: column ${quote(name)} is computed from ${quote(rule.source)}. Set that one instead.`,
      {
        option: 'set',
        column: name,
      },
    );
  }

  async function patchesBy(change: (row: Row) => unknown, batch: Batch): Promise<Patch[]> {
    let asStored: Row[] | undefined;
    const patches: Patch[] = [];
    for (const [index, row] of toRows(batch, bigint).entries()) {
      function fail(problem: Problem): never {
        throw rowError(problem, batch.positionOf(index));
      }

      /** A value that is handed back stays exactly as it is stored. An object may have been changed in place. */
      function isHandedBack(name: string, value: unknown): boolean {
        if (value === undefined || !Object.is(value, row[name])) return false;
        if (typeof value !== 'object' || value === null) return true;
        asStored ??= toRows(batch, bigint);
        return isDeepStrictEqual(value, asStored[index][name]);
      }

      const values = await change({ ...row });
      if (!isRecord(values)) fail(noColumnsIn(values));
      const changed = Object.entries(values).filter(([name, value]) => !isHandedBack(name, value));
      patches.push(patchOf(changed, fail));
    }
    return patches;
  }

  /** It is tried on an empty row, so that a job fails whether or not any row matches. */
  function constantPatch(values: Row): Patch {
    const patch = patchOf(Object.entries(values), failInSet);
    const schema = columns.map((field) => ({ ...field, type: rules.types.get(field.name) ?? field.type }));
    const emptyRow: Batch = {
      schema,
      columns: schema.map(({ type }) => Column.ofMissing(type, 1)),
      length: 1,
      positionOf: () => ({ unit: 'row', number: 1 }),
    };
    const required = checks.required.filter(({ source }) => Object.hasOwn(values, source));
    applyChecks(
      withPatches(emptyRow, [patch]),
      { ...checks, required },
      {
        onMismatch: (_row, field, value) => failInSet(typeMismatch(NO_ADVICE, field, value)),
        onNull: (_row, column) => failInSet(nullInRequired(NO_ADVICE, column)),
      },
    );
    return patch;
  }

  const constant = typeof set === 'function' ? undefined : constantPatch(set);
  return async (batch) => {
    const patches = constant
      ? new Array(batch.length).fill(constant)
      : await patchesBy(set as (row: Row) => unknown, batch);
    return applyChecks(withPatches(batch, patches), checks, {
      onMismatch(row, field, value) {
        throw rowError(typeMismatch(NO_ADVICE, field, value), batch.positionOf(row));
      },
      onNull(row, column) {
        throw rowError(nullInRequired(NO_ADVICE, column), batch.positionOf(row));
      },
    });
  };
}

function withPatches(batch: Batch, patches: readonly Patch[]): Batch {
  const changed = new Set(patches.flatMap((patch) => [...patch.keys()]));
  const columns = batch.columns.map((stored, index) => {
    if (!changed.has(index)) return stored;
    const column = new Column(stored.type, batch.length);
    for (const [row, patch] of patches.entries())
      column.set(row, patch.has(index) ? (patch.get(index) as Datum) : stored.get(row));
    return column;
  });
  return reshape(batch, { columns });
}

function failInSet({ code, reason, column, suggestions }: Problem): never {
  throw new LakesinkError(code, `In set: ${reason}`, { column, option: 'set', suggestions });
}

function undefinedIn(column: string): Problem {
  const reason = `column ${quote(column)} is set to undefined. Give null to clear it, or leave it out to keep its value.`;
  return { code: 'INVALID_OPTION', reason, column };
}

function noColumnsIn(result: unknown): Problem {
  const reason = `the function of update gave ${quoteValue(result)}. It must give an object with the columns to set, or {} for none.`;
  return { code: 'INVALID_OPTION', reason };
}

// The `validate` option: each row goes through a Standard Schema, whose output takes its place.

import type { StandardSchemaV1 } from '@standard-schema/spec';
import { quote } from '../core/error.ts';
import { invalidOption, type Rule } from '../core/options.ts';
import { copyValue } from '../schema/copy-value.ts';
import type { Row } from '../schema/datum.ts';
import type { Batch } from './batch.ts';
import { RowOrigins } from './origins.ts';
import { UnusableRow } from './row-loader.ts';
import { rowSource, yieldToEventLoop } from './row-source.ts';
import type { BatchSource, Rejection, Scan, ScanRequest } from './source.ts';
import { toRows } from './to-rows.ts';

/** Gives the row to write in place of this one, or an `UnusableRow`, or a promise of either. */
export type Validator = (row: unknown) => unknown;

/** An ArkType schema is a function, and the others are objects. */
export const STANDARD_SCHEMA: Rule = {
  expected: 'a Standard Schema, such as one of zod, valibot or ArkType',
  accepts: (value) => typeof Object(value)['~standard']?.validate === 'function',
};

const ISSUES_IN_MESSAGE = 5;

/** The options of a write that concern its validator. */
interface ValidateOptions {
  readonly validate?: StandardSchemaV1;
  readonly deleteWhen?: object;
}

export function validatorOf({ validate: schema, deleteWhen }: ValidateOptions): Validator | undefined {
  if (!schema) return undefined;
  const tested = Object.keys(deleteWhen ?? {});
  return (row) => {
    if (row instanceof UnusableRow) return row;
    const result = schema['~standard'].validate(row);
    return result instanceof Promise
      ? result.then((settled) => outputOf(row, settled, tested))
      : outputOf(row, result, tested);
  };
}

function outputOf(
  row: unknown,
  result: StandardSchemaV1.Result<unknown>,
  tested: readonly string[],
): unknown {
  if (!result.issues) {
    checkKeepsColumns(row, result.value, tested);
    return result.value;
  }

  const { issues } = result;
  const shown = Array.from(issues, describeIssue).slice(0, ISSUES_IN_MESSAGE);
  if (issues.length > shown.length) shown.push(`and ${issues.length - shown.length} more`);
  const reason = `validate refused the row (${shown.join('; ')}). Correct the row.`;
  // The row is copied, since it may wait in the sample while its source reuses the object.
  return new UnusableRow(reason.toWellFormed(), copyValue(row, undefined), {
    column: issues[0] && keysOf(issues[0])[0],
  });
}

/** zod and valibot drop the keys that a schema does not name. A deletion without its `deleteWhen` column would be stored as a row. */
function checkKeepsColumns(input: unknown, output: unknown, tested: readonly string[]): void {
  for (const column of tested) {
    if ((Object(input)[column] ?? null) === null || column in Object(output)) continue;
    throw invalidOption(
      `validate drops column ${quote(column)}, which deleteWhen needs. Add the column to the validator's schema.`,
      { option: 'validate', column },
    );
  }
}

function describeIssue(issue: StandardSchemaV1.Issue): string {
  const keys = keysOf(issue);
  return keys.length === 0 ? issue.message : `${quote(keys.join('.'))}: ${issue.message}`;
}

function keysOf({ path = [] }: StandardSchemaV1.Issue): string[] {
  return Array.from(path, (step) => String(typeof step === 'object' ? step.key : step));
}

/**
 * Validates the rows of a source of batches. As with `map`, the source is not given the target's types, so the
 * validator sees what `read()` gives, whatever has been stored.
 */
export function validatedSource(source: BatchSource, validate: Validator, bigint: boolean): BatchSource {
  let outputs: BatchSource | undefined;

  async function scan(request: ScanRequest): Promise<Scan> {
    const { reject, signal } = request;
    const input = await source.scan({ mayWiden: () => true, reject, signal });
    const origins = new RowOrigins('validate');

    async function* rows(): AsyncIterable<Row[]> {
      for await (const batch of input.batches) {
        if (batch.length === 0) await yieldToEventLoop(signal);
        origins.remember(batch);
        yield toRows(batch, bigint);
      }
    }

    const trace = (rejection: Rejection): Rejection => origins.trace(rejection);
    outputs = rowSource(rows(), { hints: () => input.schema, validate, trace });
    const output = await outputs.scan(request);

    async function* batches(): AsyncIterable<Batch> {
      for await (const batch of output.batches) yield origins.label(batch);
    }
    return { ...input, schema: output.schema, batches: batches() };
  }

  async function close(): Promise<void> {
    await outputs?.close();
    await source.close();
  }

  return { ...source, scan, close };
}

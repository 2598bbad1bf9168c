// Short statements on a connection of `pg`, and the errors that they give.

import pg, { type ClientBase } from 'pg';
import { type ErrorCode, LakesinkError, messageOf } from '../../core/error.ts';

/** The SQLSTATE codes that are handled by name. */
export const SQLSTATE = {
  duplicateObject: '42710',
  insufficientPrivilege: '42501',
  invalidParameter: '22023',
  lockNotAvailable: '55P03',
  objectInUse: '55006',
  tooManyConnections: '53300',
  tooManySlots: '53400',
  undefinedTable: '42P01',
  uniqueViolation: '23505',
};

/** Maps SQLSTATE classes and codes to our error codes. The first match counts. */
const ERROR_CODES: readonly (readonly [RegExp, ErrorCode])[] = [
  [/^(28|42501)/, 'ACCESS_DENIED'],
  [/^(3D|3F|42P01)/, 'NOT_FOUND'],
  [/^(42|08P01)/, 'INVALID_OPTION'],
  [/^22/, 'INVALID_DATA'],
];

/**
 * The states after which a retry may succeed: a lost connection, a deadlock, a lock or a slot that is taken, too many
 * connections, and a server that is stopping or starting.
 */
const TRANSIENT = /^(08(?!P01)|40|53300|55006|55P03|57(?!P04))/;

/** Takes the place of the process's type parsers, which any other module may have changed. */
const AS_TEXT = { getTypeParser: () => (text: string) => text };

/** The rows of a statement, with each value as PostgreSQL's text. */
export async function run(
  client: ClientBase,
  text: string,
  values?: readonly unknown[],
): Promise<Record<string, string>[]> {
  try {
    return (await client.query({ text, values: values as unknown[], types: AS_TEXT })).rows;
  } catch (error) {
    throw databaseError(error);
  }
}

/** The rows of a `SELECT`, read through JSON. That turns an `oid` into text, so cast one to `int8`. */
export async function select<Row>(
  client: ClientBase,
  text: string,
  values?: readonly unknown[],
): Promise<Row[]> {
  const rows = await run(client, `SELECT to_json(result) AS json FROM (${text}) AS result`, values);
  return rows.map(({ json }) => JSON.parse(json));
}

/** An error that has no SQLSTATE comes from the connection, and not from the server. */
export function databaseError(cause: unknown): LakesinkError {
  const state = cause instanceof Error && 'severity' in cause ? (cause as pg.DatabaseError).code : undefined;
  const code = ERROR_CODES.find(([states]) => states.test(state ?? ''))?.[1] ?? 'STORAGE';
  // Node gives no message if it has tried several addresses.
  const message = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
  const retryable = state === undefined || TRANSIENT.test(state);
  return new LakesinkError(code, `PostgreSQL: ${message.replace(/\.?$/, '.')}`, { cause, retryable });
}

export function hasState(error: unknown, state: string): error is LakesinkError {
  return error instanceof LakesinkError && (error.cause as pg.DatabaseError | undefined)?.code === state;
}

/** A copy of the error whose message ends with this advice. */
export function withAdvice(error: LakesinkError, advice: string): LakesinkError {
  const { code, message, details, retryable, suggestions, cause } = error;
  return new LakesinkError(code, `${message} ${advice}`, { ...details, retryable, suggestions, cause });
}

export const { escapeIdentifier: identifier, escapeLiteral: literal } = pg;

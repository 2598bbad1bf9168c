import { type ErrorCode, LakesinkError, quote } from '../../../core/error.ts';

/** Something wrong with a file, found where its URL is not known. The message follows the place and a colon. */
export class Fault extends Error {
  readonly code: ErrorCode;
  column?: string;

  constructor(code: ErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

export function damaged(what: string): Fault {
  return new Fault(
    'INVALID_DATA',
    `${what}. The file is damaged or cut short; restore it or write it again.`,
  );
}

export function unsupported(what: string, wayOut: string): Fault {
  return new Fault('INVALID_DATA', `${what}, which lakesink cannot read. ${wayOut}.`);
}

export function tooLarge(what: string, limit: number, wayOut: string): Fault {
  return new Fault('LIMIT_EXCEEDED', `${what}, and the limit is ${limit}. ${wayOut}.`);
}

export const LEAVE_OUT = 'Leave it out with the columns option';

export function inColumn(column: string, error: unknown): unknown {
  if (error instanceof Fault) error.column ??= column;
  return error;
}

/** Gives a fault its place. Any other error, such as a store's, is left as it is. */
export function inFile(url: string, error: unknown): unknown {
  if (!(error instanceof Fault)) return error;
  const place = error.column === undefined ? url : `column ${quote(error.column)} of ${url}`;
  return new LakesinkError(error.code, `In ${place}: ${error.message}`);
}

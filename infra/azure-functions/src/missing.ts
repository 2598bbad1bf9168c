import { LakesinkError } from 'lakesink';

/** For `catch`: gives `undefined` for a path that is not there, and rethrows anything else. */
export function unlessMissing(error: unknown): undefined {
  if (error instanceof LakesinkError && error.code === 'NOT_FOUND') return undefined;
  throw error;
}

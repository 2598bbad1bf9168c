import { ignore, jittered, mapInParallel, sleep } from '../../core/async.ts';
import { hasCode, LakesinkError } from '../../core/error.ts';
import { concatenate } from '../../core/location.ts';
import type { Storage } from '../../core/storage.ts';

export const NO_BYTES = new Uint8Array();

const SLICE = 200;
const RETRY_DELAYS = [25, 100, 400, 1600];

/** For steps whose failure would hold up other writers. The adapter has already retried each request. */
export async function persistently<Result>(step: () => Promise<Result>): Promise<Result> {
  for (const delay of RETRY_DELAYS) {
    try {
      return await step();
    } catch (error) {
      if (error instanceof LakesinkError && error.code !== 'STORAGE') throw error;
      await sleep(jittered(delay));
    }
  }
  return step();
}

/** For tidying that a later write or `repair` would do anyway. */
export async function ifPossible(tidying: Promise<unknown>): Promise<void> {
  await tidying.catch(ignore);
}

/** Unlike `Promise.all`, leaves no request under way when it rejects. */
export async function together(...steps: (() => Promise<unknown>)[]): Promise<void> {
  await mapInParallel(steps, steps.length, (step) => step());
}

/** Short calls let the owner of a job show progress, and notice a cancel. */
export function* slices<Item>(items: readonly Item[]): Generator<Item[]> {
  for (let start = 0; start < items.length; start += SLICE) yield items.slice(start, start + SLICE);
}

export function jsonBytes(value: unknown): Uint8Array {
  return Buffer.from(JSON.stringify(value));
}

/** One of our own JSON files, or nothing if it is gone. */
export async function readJson<Value>(
  storage: Storage,
  path: string,
  isSound: (value: Value) => boolean,
): Promise<Value | undefined> {
  let bytes: Buffer;
  try {
    bytes = await concatenate(storage.read(path));
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return undefined;
    throw error;
  }

  let cause: unknown;
  try {
    const value: Value = JSON.parse(bytes.toString());
    if (isSound(value)) return value;
  } catch (error) {
    cause = error;
  }
  throw new LakesinkError(
    'INVALID_DATA',
    `${storage.url(path)} is damaged. Restore it from a copy. Or, if _SUCCESS is there, delete the _lakesink ` +
      'folder: that keeps the rows, but deletes the stored schema, offsets and idempotency keys.',
    { cause },
  );
}

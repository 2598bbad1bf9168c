import { expect } from 'vitest';

/** `count` rows, made as they are asked for. */
export function* generate(count, rowAt) {
  for (let index = 0; index < count; index++) yield rowAt(index);
}

/** A dataset's rows in the order of their `id`, since files are read in no promised order. */
export async function rowsById(data, options = undefined) {
  return (await data.read(options).collect()).sort((a, b) => (a.id < b.id ? -1 : 1));
}

export async function idsOf(data, options = undefined) {
  return (await rowsById(data, options)).map((row) => row.id);
}

/** Awaits a `LakesinkError` with this code, whose message has each of these parts. */
export async function expectFailure(promise, code, ...parts) {
  const error = await promise.then(
    () => expect.unreachable('It succeeded'),
    (reason) => reason,
  );
  expect(error, error.stack).toMatchObject({ name: 'LakesinkError', code });
  for (const part of parts) expect(error.message).toContain(part);
  return error;
}

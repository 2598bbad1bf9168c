// Generators of nested and very wide rows. Each gives the same rows every time.

export const DIMENSIONS = 1536;

/** Vectors of 32-bit floats from -0.5 to 0.5, which compress as little as real embeddings do. */
export function* embeddings(count, isTyped = false) {
  let state = 1;
  for (let id = 0; id < count; id++) {
    const vector = isTyped ? new Float32Array(DIMENSIONS) : new Array(DIMENSIONS);
    for (let index = 0; index < DIMENSIONS; index++) {
      state = (Math.imul(state, 1_664_525) + 1_013_904_223) | 0;
      vector[index] = Math.fround(state / 2 ** 32);
    }
    yield { id, vector };
  }
}

/** Rows with a number in each of 2,000 columns. */
export function* wideRows(count) {
  const names = Array.from({ length: 2000 }, (_, index) => `c${index}`);
  for (let id = 0; id < count; id++) {
    yield Object.fromEntries(names.map((name, index) => [name, id + index + 0.5]));
  }
}

/** Rows with an id and one of 9,999 other columns. */
export function* sparseRows(count) {
  for (let id = 0; id < count; id++) yield { id, [`c${id % 9999}`]: 1 };
}

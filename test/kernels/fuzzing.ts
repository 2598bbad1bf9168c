import fc from 'fast-check';

const { FUZZ_SECONDS, FUZZ_SEED } = process.env;

/**
 * Checks a property `numRuns` times, from a fixed seed. With FUZZ_SECONDS it goes on for that long instead, from a new
 * seed. A failure prints its seed, which FUZZ_SEED replays.
 */
export function check(numRuns, property) {
  if (!FUZZ_SECONDS) return fc.assert(property, { numRuns, seed: 1 });
  return fc.assert(property, {
    numRuns: Number.MAX_SAFE_INTEGER,
    interruptAfterTimeLimit: 1000 * Number(FUZZ_SECONDS),
    ...(FUZZ_SEED && { seed: Number(FUZZ_SEED) }),
  });
}

/** Functions that give a copy of some bytes with a few of them replaced or, unless `keepsLength`, inserted or removed. */
export function damages({ newByte = fc.nat(255), keepsLength = false } = {}) {
  const edit = fc.record({
    place: fc.noBias(fc.nat()),
    removed: keepsLength ? fc.constant(1) : fc.nat(2),
    inserted: fc.array(newByte, keepsLength ? { minLength: 1, maxLength: 1 } : { maxLength: 2 }),
  });
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
    const damage = (bytes) =>
      edits.reduce((before, { place, removed, inserted }) => {
        const at = place % (before.length + 1);
        return Buffer.concat([before.subarray(0, at), Buffer.from(inserted), before.subarray(at + removed)]);
      }, bytes);
    return Object.assign(damage, { [fc.toStringMethod]: () => JSON.stringify(edits) });
  });
}

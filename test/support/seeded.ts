/** A source of whole numbers from 0 up to but not including `below`, which are the same for the same seed. */
export function seeded(seed) {
  let state = seed * 7919;
  return (below) => {
    state = (Math.imul(state, 1103515245) + 12345) >>> 0;
    return (state >>> 8) % below;
  };
}

import { seeded } from '../support/seeded.ts';

/** The random choices of one seed. */
export function newDice(seed) {
  const below = seeded(seed);
  const pick = (items) => items[below(items.length)];
  return {
    below,
    pick,
    oneIn: (times) => below(times) === 0,
    /** From one to `most` items. */
    some: (most, make) => Array.from({ length: 1 + below(most) }, make),
    /** One of an object's names, each as often as its number says. */
    weighted: (weights) => pick(Object.entries(weights).flatMap(([name, times]) => Array(times).fill(name))),
  };
}

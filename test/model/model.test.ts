// Every operation and option, mixed at random and compared with a plain model. README.md in this folder explains it.
import { expect, test } from 'vitest';
import { isFullRun } from '../support/full-run.ts';
import { tempFolder } from '../support/temp.ts';
import { Pairs } from './pairs.ts';
import { play } from './play.ts';

const STEPS = 60;
const FULL_SEEDS = 300;

const range = process.env.LAKESINK_TEST_SEEDS ?? (isFullRun ? `1-${FULL_SEEDS}` : '1-2');
const [first, last = first] = range.split('-').map(Number);
const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);
const pairs = new Pairs();

test.each(seeds)('tables agree with the model after each step of seed %i', (seed) =>
  play(seed, STEPS, tempFolder(), pairs),
);

test.runIf(seeds.length >= FULL_SEEDS)('every two features that may go together have met', () => {
  expect(pairs.missing()).toEqual([]);
});

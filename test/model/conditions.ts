// Conditions. One has a test for each of some columns' keys: a list of the values that pass, or comparisons.
import { columnOf, toValue, valueIn } from './state.ts';

/** The value is text. It is compared as a number if the bound is a number. */
const COMPARISONS = {
  gt: (value, bound) => value > bound,
  gte: (value, bound) => value >= bound,
  lt: (value, bound) => value < bound,
  lte: (value, bound) => value <= bound,
  ne: (value, bound) => bound === null || value !== String(bound),
};

export function passes(value, test) {
  if (Array.isArray(test)) return test.includes(value);
  return value !== null && Object.entries(test).every(([name, bound]) => COMPARISONS[name](value, bound));
}

export function matches(row, condition = {}) {
  return Object.entries(condition).every(([key, test]) => passes(valueIn(row, key), test));
}

/** A condition as a user writes it. */
export function toWhere(state, condition) {
  const entries = Object.entries(condition).map(([key, test]) => {
    const column = columnOf(state, key);
    if (Array.isArray(test)) return [column.name, test.map((text) => toValue(column, text))];
    const bounds = Object.entries(test).map(([name, bound]) => [name, toValue(column, bound)]);
    return [column.name, Object.fromEntries(bounds)];
  });
  return Object.fromEntries(entries);
}

/** The features that a step uses by having this condition. */
export const featuresOf = (condition = {}) =>
  Object.values(condition).every(Array.isArray) ? [] : ['range'];

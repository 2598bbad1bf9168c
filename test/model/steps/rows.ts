// Random rows and conditions. There are few values, so that keys repeat and revisions tie.
import { columnOf, DAY, isFree, isStruct, writable } from '../state.ts';

const SHOPS = ['a', 'b c', 'ü%'];
const TIMES = ['2024-03-01T00:00:00.000Z', '2024-03-01T23:59:59.999Z', '2024-03-02T09:00:00.000Z'];
const IDS = Array.from({ length: 12 }, (_, id) => String(id));

export function anyValue(dice, key) {
  if (key === 'id') return dice.pick(IDS);
  if (key === 'shop') return dice.pick([...SHOPS, null]);
  if (key === 'at') return dice.pick(TIMES);
  if (key === DAY.key) return dice.pick(TIMES).slice(0, 10);
  return (isFree({ key }) || isStruct({ key })) && dice.oneIn(4) ? null : String(dice.below(6));
}

export const anyShop = (dice) => dice.pick(SHOPS);

export function anyRow(dice, state) {
  return Object.fromEntries(writable(state).map(({ key }) => [key, anyValue(dice, key)]));
}

/** Nearly all have an id that no row has, so that most tables suit a copy by key. */
export function newRows(dice, state, taken = state.rows) {
  const free = IDS.filter((id) => !taken.some((row) => row.id === id));
  const rows = dice.some(4, () => anyRow(dice, state));
  if (dice.oneIn(10)) return rows;
  return rows
    .slice(0, free.length)
    .map((row) => ({ ...row, id: free.splice(dice.below(free.length), 1)[0] }));
}

const OPERATORS = [
  ['gt'],
  ['gte'],
  ['lt'],
  ['lte'],
  ['ne'],
  ['gte', 'lt'],
  ['gt', 'lte'],
  ['gte', 'lte', 'ne'],
];

/** It tests one or two of the columns with these keys. */
export function anyCondition(dice, state, keys) {
  const tested = dice.some(dice.oneIn(2) ? 2 : 1, () => columnOf(state, dice.pick(keys)));
  return Object.fromEntries(tested.map((column) => [column.key, anyTest(dice, column)]));
}

function anyTest(dice, column) {
  const { key } = column;
  if (dice.oneIn(2)) return dice.some(key === 'id' ? 4 : 2, () => anyValue(dice, key));
  if (dice.oneIn(10)) return { ne: null };

  const operators = dice.pick(OPERATORS);
  const bounds = operators.map((operator) => anyBound(dice, column, operator));
  if (bounds[0] > bounds[1]) bounds.splice(0, 2, bounds[1], bounds[0]);
  return Object.fromEntries(operators.map((operator, at) => [operator, bounds[at]]));
}

/** The end of a range of numbers may lie between two of them. */
function anyBound(dice, { key, type }, operator) {
  const text = anyValue(dice, key) ?? (key === 'shop' ? 'b' : '3');
  if (!['int', 'long', 'double'].includes(type)) return text;
  return Number(text) + (operator !== 'ne' && dice.oneIn(5) ? 0.5 : 0);
}

/** The keys of the columns that a condition may name. */
export const keysOf = ({ columns }) => columns.filter((column) => !isStruct(column)).map(({ key }) => key);

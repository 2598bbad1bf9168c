// Random rows and conditions. There are few values, so that keys repeat and revisions tie.
import { DAY, isFree, isStruct, writable } from '../state.ts';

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

export function anyCondition(dice, keys) {
  const key = dice.pick(keys);
  return { [key]: dice.some(key === 'id' ? 4 : 2, () => anyValue(dice, key)) };
}

/** The keys of the columns that a condition may name. */
export const keysOf = ({ columns }) => columns.filter((column) => !isStruct(column)).map(({ key }) => key);

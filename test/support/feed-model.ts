// What upserts must make of a change feed, worked out row by row on two maps. It shares no code with the product.

export const VALUES = ['k', 'notes', 'qty', 'address'];

/** A row with `op: 'd'` deletes its key. */
export const DELETE_WHEN = { op: 'd' };

const keyOf = ({ shop, id }) => `${shop}/${id}`;

export const inKeyOrder = (rows) => [...rows].sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));

const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

function isOlder(row, rival, latestBy) {
  const column = latestBy.find((name) => row[name] !== rival[name]);
  return column !== undefined && row[column] < rival[column];
}

/** A table's rows and remembered deletes, by key. It never changes, so an earlier one stands for an earlier version. */
export class FeedModel {
  constructor(rows = new Map(), deletes = new Map()) {
    this.byKey = rows;
    this.deletes = deletes;
  }

  get rows() {
    return inKeyOrder(this.byKey.values());
  }

  /** Gives the `table` after a job, its `counts` and how many partial rows it `dropped`, or else the columns that it would have `erased`. */
  upsert(source, options) {
    const { latestBy = [], missingColumns, existingRows, missingRows, within } = options;
    const [rows, deletes] = [new Map(this.byKey), new Map(this.deletes)];
    const erased = new Set();
    let dropped = 0;

    for (const change of source) {
      const key = keyOf(change);
      const stored = rows.get(key);
      const rival = stored ?? deletes.get(key);
      const isDelete = change.op === 'd';
      const missing = isDelete ? [] : VALUES.filter((name) => change[name] === undefined);

      if (stored && existingRows === 'skip') continue;
      if (rival && isOlder(change, rival, latestBy)) {
        if (missing.length > 0) dropped++;
      } else if (isDelete) {
        rows.delete(key);
        if (latestBy.length > 0) deletes.set(key, change);
      } else {
        const held = missing.filter((name) => stored && stored[name] !== null);
        if (!missingColumns) for (const name of held) erased.add(name);
        rows.set(key, filled(change, missingColumns === 'keep' ? stored : undefined));
      }
    }
    if (erased.size > 0) return { erased };

    const keys = new Set(source.map(keyOf));
    for (const [key, stored] of missingRows ? this.byKey : []) {
      if (isSame(rows.get(key), stored)) rows.set(key, stored);
      if (!keys.has(key) && (!within || within.shop === stored.shop)) rows.delete(key);
    }
    return { table: new FeedModel(rows, deletes), counts: countChanges(this.byKey, rows, keys), dropped };
  }
}

function filled(change, stored) {
  const { shop, id, lsn, seq } = change;
  const valueIn = (name) => (change[name] === undefined ? (stored?.[name] ?? null) : change[name]);
  return { shop, id, lsn, seq, ...Object.fromEntries(VALUES.map((name) => [name, valueIn(name)])) };
}

function countChanges(before, after, keys) {
  const count = (all, test) => [...all].filter(test).length;
  return {
    inserted: count(keys, (key) => after.has(key) && !before.has(key)),
    updated: count(keys, (key) => after.has(key) && before.has(key) && after.get(key) !== before.get(key)),
    deleted: count(before.keys(), (key) => !after.has(key)),
    unchanged: count(keys, (key) => after.get(key) === before.get(key)),
  };
}

// Keeps a Delta table, with a folder for each day, in step with a PostgreSQL table. Needs `npm install pg pg-cursor`.
//
//   psql $DATABASE_URL -f examples/postgres-orders.sql
//   node examples/postgres-daily.mjs out/orders load                  the first night: every row
//   node examples/postgres-daily.mjs out/orders changes               later nights: changed rows and new columns
//   node examples/postgres-daily.mjs out/orders backfill 2025-03-02   one day again, leaving the others alone
//   node examples/postgres-daily.mjs out/orders erase 42              one customer, from earlier versions too
//   node examples/postgres-daily.mjs out/orders retain 2025-03-02     deletes the days before this one
//   node examples/postgres-daily.mjs out/orders undo 3                back to version 3, after a bad load
import { dataset } from 'lakesink';
import pg from 'pg';
import Cursor from 'pg-cursor';

const [url = 'out/orders', step = 'load', argument] = process.argv.slice(2);

const orders = dataset(url, {
  format: 'delta',
  partitionBy: 'ordered_on',
  schema: {
    id: 'long',
    customer_id: 'long',
    ordered_on: 'date',
    due_on: 'date',
    paid_at: 'timestamp',
    total: 'decimal(20,2)',
    change_id: 'long',
  },
});

// pg gives int8 and numeric as text, which the schema makes exact. Take times as text too: a Date has no
// microseconds, and puts a DATE in this machine's zone.
const { DATE, TIMESTAMPTZ } = pg.types.builtins;
for (const type of [DATE, TIMESTAMPTZ]) pg.types.setTypeParser(type, (text) => text);

const client = new pg.Client({ connectionString: process.env.DATABASE_URL });

/** Fetches the next rows only when the dataset is ready for them, so the table may be of any size. */
async function* select(sql, values) {
  const cursor = client.query(new Cursor(sql, values));
  try {
    for (let rows = await cursor.read(10_000); rows.length > 0; rows = await cursor.read(10_000)) yield rows;
  } finally {
    await cursor.close();
  }
}

function load() {
  return orders.write(select('SELECT * FROM orders'), { mode: 'overwrite' });
}

/** The table remembers the last change that it has, in the same commit as the rows. */
async function changes() {
  const { orders: loaded = 0 } = await orders.offsets();
  // The lock waits for open transactions, which could otherwise commit a lower change_id after this job.
  const [
    ,
    {
      rows: [{ newest }],
    },
  ] = await client.query(
    'LOCK order_changes IN SHARE MODE; SELECT max(change_id) AS newest FROM order_changes',
  );
  const sql = `
    SELECT orders.*, changes.id, change_id, orders.id IS NULL AS is_deleted
    FROM order_changes AS changes LEFT JOIN orders ON orders.id = changes.id
    WHERE change_id > $1 AND change_id <= $2 ORDER BY change_id`;

  return orders.write(select(sql, [loaded, newest]), {
    mode: 'upsert',
    key: 'id',
    deleteWhen: { is_deleted: true },
    mergeSchema: true,
    offsets: { stream: 'orders', of: (row) => BigInt(row.change_id) },
  });
}

function backfill(day) {
  const rows = select('SELECT * FROM orders WHERE ordered_on = $1', [day]);
  return orders.write(rows, { replaceWhere: { ordered_on: day }, mergeSchema: true });
}

/** Earlier versions still have the rows. The vacuum deletes their files, so no undo reaches back past it. */
async function erase(customer) {
  const result = await orders.delete({ customer_id: customer });
  await orders.vacuum({ olderThan: 0, force: true });
  return result;
}

function retain(firstDay) {
  return orders.delete({ ordered_on: { lt: firstDay } });
}

/** The offset goes back with the rows, so the next night loads the same orders again, as they then are. */
function undo(version) {
  return orders.restore(Number(version));
}

const steps = { load, changes, backfill, erase, retain, undo };
if (!Object.hasOwn(steps, step)) throw new Error(`The step must be one of ${Object.keys(steps).join(', ')}.`);

await client.connect();
try {
  const { version } = await steps[step](argument);
  console.log(`Version ${version} has ${await orders.read().count()} rows.`);
} finally {
  await client.end();
}

// Streams a PostgreSQL table into one Parquet folder for each day. Needs `npm install pg pg-cursor`.
//
//   psql $DATABASE_URL -f examples/postgres-orders.sql
//   node examples/postgres-daily.mjs out/orders               every day
//   node examples/postgres-daily.mjs out/orders 2025-03-02    one day again, leaving the others alone
import { dataset } from 'lakesink';
import pg from 'pg';
import Cursor from 'pg-cursor';

const [url = 'out/orders', day] = process.argv.slice(2);

const orders = dataset(url, {
  partitionBy: 'ordered_on',
  schema: { id: 'long', ordered_on: 'date', due_on: 'date', paid_at: 'timestamp', total: 'decimal(20,2)' },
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

await client.connect();
try {
  const { rows, files, replaced } = day
    ? await orders.write(select('SELECT * FROM orders WHERE ordered_on = $1', [day]), {
        replaceWhere: { ordered_on: day },
      })
    : await orders.write(select('SELECT * FROM orders'), { mode: 'overwrite' });
  console.log(`Rows: ${rows}. Files written: ${files.length}. Files replaced: ${replaced.length}.`);
} finally {
  await client.end();
}

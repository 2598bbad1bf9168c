// Finds or changes one row by its key, on either engine. Usage: node one-row.mjs '<case as JSON>'
const { engine, action, url, key, rows } = JSON.parse(process.argv[2]);
let found = [];

if (engine === 'duckdb') {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  const connection = await (await DuckDBInstance.create(':memory:')).connect();
  const result = await connection.runAndReadAll(`FROM '${url}/*.parquet' WHERE key = '${key}'`);
  found = result.getRowObjectsJson();
} else {
  const { dataset } = await import('lakesink');
  const table = dataset(url, { format: 'delta' });
  const upsert = (source) => table.write(source, { mode: 'upsert', key: 'key' });

  if (action === 'create') await upsert((await import('../keyed-events.mjs')).keyedEvents(rows));
  else if (action === 'lookup') found = await table.read({ where: { key } }).collect();
  else await upsert(rows.map((row) => ({ ...row, ts: new Date(row.ts) })));
}

const { user, system } = process.cpuUsage();
console.log(JSON.stringify({ cpuSeconds: (user + system) / 1e6, ids: found.map(({ id }) => Number(id)) }));

// An upsert on either engine, as a user would write it. Usage: node upsert.mjs '<case as JSON>'
const { engine, url, table, input, day, maxMemory } = JSON.parse(process.argv[2]);

if (engine === 'lakesink') {
  const { dataset } = await import('lakesink');
  const options = { mode: 'upsert', key: 'id', within: day && { day }, maxMemory };
  const { replaced } = await dataset(url).write(dataset(input).read(), options);
  console.log(JSON.stringify(replaced.map(({ path }) => path)));
} else {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  const connection = await (await DuckDBInstance.create(':memory:')).connect();
  await connection.run(`COPY (
    SELECT stored.* FROM read_parquet('${table}/**/*.parquet', hive_partitioning = true, hive_types_autocast = false) AS stored
    ANTI JOIN '${input}' USING (id) UNION ALL BY NAME FROM '${input}'
  ) TO '${url}' (FORMAT parquet, PARTITION_BY (day, country))`);
}

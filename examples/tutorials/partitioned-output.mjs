// PySpark's partitionBy, step by step. Each comment gives the PySpark call.
//
//   node examples/tutorials/partitioned-output.mjs [a folder, s3://bucket/x or abfss://container@account.dfs.core.windows.net/x]

import { createDataFrame, dataset, fs } from 'lakesink';
import { athletes, columns } from './athletes.mjs';

async function printListing(url) {
  for (const { path } of await fs.ls(url)) console.log(path);
  console.log();
}

// df = spark.createDataFrame(athletes, columns)
const df = createDataFrame(athletes, columns);
await df.printSchema();
await df.show({ truncate: false });

// spark.read.csv('athletes.csv', header=True, inferSchema=True)
await dataset(new URL('athletes.csv', import.meta.url).href)
  .read()
  .printSchema();

// dbutils.fs.mount(source, '/mnt/lake')
await fs.mount(process.argv[2] ?? 'out/lake', '/mnt/lake');

// df.write.option('header', True).partitionBy('Year').mode('overwrite').csv('/mnt/lake/byYear/')
await dataset('/mnt/lake/byYear/', { format: 'csv', partitionBy: 'Year' }).write(df, { mode: 'overwrite' });
await printListing('/mnt/lake/byYear/');

// spark.read.csv('/mnt/lake/byYear/Year=2012', header=True)
await dataset('/mnt/lake/byYear/Year=2012').read().show();

// df.write.partitionBy('Year', 'Country')
const byYearAndCountry = dataset('/mnt/lake/byYearAndCountry', {
  format: 'csv',
  partitionBy: ['Year', 'Country'],
});
await byYearAndCountry.write(df, { mode: 'overwrite' });
await printListing('/mnt/lake/byYearAndCountry/Year=2008/');

// spark.read.csv(...).where("Year = 2008 and Country = 'China'"), which lists no other folder
await byYearAndCountry.read({ where: { Year: 2008, Country: 'China' } }).show();

// df.repartition(1).write.partitionBy('Country')
const byCountry = dataset('/mnt/lake/byCountry', { format: 'csv', partitionBy: 'Country' });
await byCountry.write(df.repartition(1), { mode: 'overwrite' });
await printListing('/mnt/lake/byCountry/Country=Russia');

// df.write.option('maxRecordsPerFile', 2).partitionBy('Country')
await byCountry.write(df, { mode: 'overwrite', maxRecordsPerFile: 2 });
for (const { name } of await fs.ls('/mnt/lake/byCountry/Country=Russia')) {
  console.log(name);
  console.log(await fs.head(`/dbfs/mnt/lake/byCountry/Country=Russia/${name}`));
}

// A column with a different value in each row makes a folder for each row, so it is refused past a limit.
await dataset('/mnt/lake/byAthlete', { partitionBy: 'Athlete' })
  .write(df, { maxPartitions: 5 })
  .catch((error) => console.log(`${error.code}: ${error.message}\n`));

// df.write.bucketBy(4, 'Athlete'), which is what suits such a column
await dataset('/mnt/lake/bucketed', { bucketBy: { count: 4, columns: ['Athlete'] } }).write(df, {
  mode: 'overwrite',
});
await printListing('/mnt/lake/bucketed');

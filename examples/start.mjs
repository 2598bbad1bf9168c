// Writes nine athletes by Year and Country, then prints the folders and one partition.
import { createDataFrame, dataset, fs } from 'lakesink';
import { athletes, columns } from './tutorials/athletes.mjs';

const medals = dataset('out/athletes', { format: 'csv', partitionBy: ['Year', 'Country'] });
await medals.write(createDataFrame(athletes, columns), { mode: 'overwrite' });

console.log(medals.url);
for (const { path } of await fs.ls(medals.url, { recursive: true })) {
  console.log(`  ${path.slice(medals.url.length + 1)}`);
}

console.log('\nYear=2008');
await dataset(`${medals.url}/Year=2008`).read().show();

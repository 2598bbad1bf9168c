// One benchmark case, as a user would write it. Usage: node lakesink.mjs '<case as JSON>'
import { dataset } from 'lakesink';
import { events } from '../events.mjs';
import { embeddings, sparseRows, wideRows } from '../shapes.mjs';

const { action, url, format, rows, days } = JSON.parse(process.argv[2]);

if (action === 'write') {
  await dataset(url, { format, partitionBy: ['day', 'country'] }).write(events(rows, { days }));
} else if (action === 'embeddings') {
  await dataset(url, { schema: { vector: 'array<float>' } }).write(embeddings(rows));
} else if (action === 'typedEmbeddings') {
  await dataset(url).write(embeddings(rows, true));
} else if (action === 'wideRows') {
  await dataset(url).write(wideRows(rows));
} else if (action === 'sparseRows') {
  await dataset(url).write(sparseRows(rows));
} else if (action === 'first-row') {
  await dataset(url).write([{ id: 1 }]);
} else {
  let sum = 0;
  for await (const row of dataset(url).read()) sum += row.id;
  console.log(sum);
}

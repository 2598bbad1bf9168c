// One benchmark case, as a user would write it. Usage: node lakesink.mjs '<case as JSON>'
import { dataset } from 'lakesink';
import { events } from '../events.mjs';

const { action, url, format, rows, days } = JSON.parse(process.argv[2]);

if (action === 'write') {
  await dataset(url, { format, partitionBy: ['day', 'country'] }).write(events(rows, { days }));
} else if (action === 'first-row') {
  await dataset(url).write([{ id: 1 }]);
} else {
  let sum = 0;
  for await (const row of dataset(url).read()) sum += row.id;
  console.log(sum);
}

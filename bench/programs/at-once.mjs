// Writes several datasets at once. Usage: node at-once.mjs '<case as JSON>'
import { dataset } from 'lakesink';
import { events } from '../events.mjs';

const { urls, rows, days } = JSON.parse(process.argv[2]);

await Promise.all(
  urls.map((url) => dataset(url, { partitionBy: ['day', 'country'] }).write(events(rows, { days }))),
);

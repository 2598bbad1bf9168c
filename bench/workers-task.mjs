// One worker process of bench/workers.ts. Writes its tasks one after another and prints their results.
import { dataset } from 'lakesink';
import { events } from './events.mjs';

const { url, job, indexes, rowsPerTask } = JSON.parse(process.argv[2]);

function* rowsOf(index) {
  for (const row of events(rowsPerTask, { seed: index + 1 })) {
    row.id += index * rowsPerTask;
    yield row;
  }
}

const results = [];
for (const index of indexes) results.push(await dataset(url).writeTask(job, index, rowsOf(index)));
console.log(JSON.stringify(results));

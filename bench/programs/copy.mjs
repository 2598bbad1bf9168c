// Copies a Delta table through a filter and a map. Usage: node copy.mjs <source> <target> full|incremental
import { dataset } from 'lakesink';

const [source, target, how] = process.argv.slice(2);

const rows = dataset(source)
  .read()
  .filter(({ kind }) => kind !== 'view')
  .map((row) => ({ ...row, cents: Math.round(row.amount * 100) }));

const options = how === 'full' ? { mode: 'overwrite' } : { mode: 'append', incremental: { name: 'events' } };
await dataset(target, { format: 'delta', partitionBy: 'day' }).write(rows, options);

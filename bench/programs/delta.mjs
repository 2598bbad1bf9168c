// One call on a large Delta table. Usage: node delta.mjs append|read <url>
import { dataset } from 'lakesink';
import { events } from '../events.mjs';

const [action, url] = process.argv.slice(2);

if (action === 'append') {
  await dataset(url).write(events(1), { mode: 'append' });
  const { user, system } = process.cpuUsage();
  console.log((user + system) / 1e6);
} else {
  const rows = await dataset(url)
    .read({ where: { day: '2025-01-01' } })
    .collect();
  console.log(rows.length);
}

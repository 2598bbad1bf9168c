// The benchmark's workload: seeded shop events, 10 columns, about 130 bytes a row as CSV.
// Partitioned by (day, country) they fall into 30 x 8 = 240 folders, in random order.
//   import { events } from './events.mjs'      rows as plain objects
//   node events.mjs 2000000 > events.csv       the same rows as CSV with a header
//   node events.mjs 2000000 jsonl              the same rows as JSON Lines
import { once } from 'node:events';
import { pathToFileURL } from 'node:url';

const COUNTRIES = ['US', 'DE', 'CN', 'IN', 'BR', 'JP', 'FR', 'GB'];
const KINDS = ['view', 'click', 'cart', 'purchase', 'refund'];
const NOTES = [
  'ok',
  'gift wrap',
  'leave at door, please',
  'größe M',
  '配送は午前中',
  'said "thanks"',
  null,
  null,
];
const START = Date.UTC(2025, 0, 1);
const DAY_MS = 86_400_000;

export function* events(count, { days = 30, seed = 1 } = {}) {
  let state = seed;
  const below = (n) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % n;
  };
  const dayNames = Array.from({ length: days }, (_, d) =>
    new Date(START + d * DAY_MS).toISOString().slice(0, 10),
  );
  for (let id = 0; id < count; id++) {
    const day = below(days);
    yield {
      id,
      ts: new Date(START + day * DAY_MS + below(DAY_MS)),
      day: dayNames[day],
      country: COUNTRIES[below(COUNTRIES.length)],
      user: `user-${below(1_000_000)}`,
      kind: KINDS[below(KINDS.length)],
      amount: below(100_000) / 100,
      mobile: below(2) === 0,
      url: `https://shop.example/item/${below(50_000)}?ref=${below(100)}`,
      note: NOTES[below(NOTES.length)],
    };
  }
}

if (import.meta.url === pathToFileURL(process.argv[1] ?? '').href) {
  const cell = (value) => {
    const text = value instanceof Date ? value.toISOString() : String(value ?? '');
    return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const isCsv = process.argv[3] !== 'jsonl';
  let chunk = isCsv ? 'id,ts,day,country,user,kind,amount,mobile,url,note\n' : '';
  for (const row of events(Number(process.argv[2] ?? 2_000_000))) {
    chunk += `${isCsv ? Object.values(row).map(cell).join(',') : JSON.stringify(row)}\n`;
    if (chunk.length < 1 << 20) continue;
    if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
    chunk = '';
  }
  process.stdout.write(chunk);
}

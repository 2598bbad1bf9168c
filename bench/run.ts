// Runs the benchmarks and prints their figures as Markdown.
//   npm run bench                               all of them, about 20 minutes
//   npm run bench -- --repeats 1 csv parquet    some of them, once
//   npm run bench -- --chart docs/benchmark.svg
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { drawChart } from './chart.ts';
import { measureCommits } from './commits.ts';
import { measureDeltaWriting, measureLargeTable, measureMarkers } from './delta.ts';
import {
  measureDistantAppend,
  measureDistantCompaction,
  measureDistantReads,
  writingAtOnce,
} from './in-flight.ts';
import { measureIncrementalCopy } from './incremental.ts';
import { reportKafka } from './kafka.ts';
import { measure, median } from './measure.ts';
import { writingToMinio } from './minio.ts';
import {
  convertingLongLine,
  copyingEmbeddings,
  writingEmbeddings,
  writingSparseRows,
  writingWideRows,
} from './nested.ts';
import { measureOneRow } from './one-row.ts';
import { measureReplication } from './postgres.ts';
import { reportSinkRequests } from './sink.ts';
import {
  type Case,
  type Comparison,
  compare,
  converting,
  type Figures,
  program,
  reading,
  writing,
} from './throughput.ts';
import { upserting } from './upsert.ts';
import { measureWorkers } from './workers.ts';

// The AWS SDK's notice about Node 20 would land in the middle of the table.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const STANDARD = { rows: 2_000_000, days: 30 };
const STARTS = 15;

const { values: flags, positionals } = parseArgs({
  options: { repeats: { type: 'string', default: '3' }, chart: { type: 'string' } },
  allowPositionals: true,
});
const repeats = Number(flags.repeats);
const scratch = await mkdtemp(join(tmpdir(), 'lakesink-bench-'));

const CASES: Record<string, Case> = {
  csv: writing('Objects to CSV, 240 folders', 'csv', STANDARD),
  parquet: writing('Objects to Parquet, 240 folders', 'parquet', STANDARD),
  folders: writing('Objects to Parquet, 8,000 folders', 'parquet', { ...STANDARD, days: 1000 }),
  convert: converting('CSV file to Parquet, by command', 'csv', STANDARD, scratch),
  'convert-json': converting('JSON Lines file to Parquet, by command', 'jsonl', STANDARD, scratch),
  'convert-parquet': converting('Parquet folder to Parquet, by command', 'parquet', STANDARD, scratch),
  read: reading('Parquet back to objects', STANDARD, scratch),
  large: {
    ...writing('20,000,000 objects to Parquet', 'parquet', { ...STANDARD, rows: 20_000_000 }),
    engines: ['lakesink'],
  },
  upsert: upserting('20,000 changed rows in 240 files', { ...STANDARD, every: 100 }, scratch),
  'upsert-day': {
    ...upserting("Changed rows in one day's 8 files", { ...STANDARD, every: 10, day: '2025-01-15' }, scratch),
    engines: ['lakesink'],
  },
  'upsert-large': {
    ...upserting('5,000,000 changed rows in 20,000,000', { rows: 20_000_000, every: 4 }, scratch),
    engines: ['lakesink'],
  },
  'nested-copy': copyingEmbeddings(scratch),
  'nested-arrays': writingEmbeddings(false),
  'nested-typed': writingEmbeddings(true),
  'long-line': convertingLongLine(scratch),
  wide: writingWideRows(),
  sparse: writingSparseRows(),
  'at-once': writingAtOnce(),
  minio: writingToMinio('Objects to Parquet on MinIO', STANDARD),
};

const OTHERS: Record<string, () => Promise<string>> = {
  'distant-reads': measureDistantReads,
  'distant-compaction': measureDistantCompaction,
  'distant-append': measureDistantAppend,
  'one-row': () => measureOneRow(repeats, scratch),

  async start() {
    const extra: number[] = [];
    for (let run = 0; run < STARTS; run++) {
      const bare = await measure(['--eval', '']);
      const firstRow = await program('lakesink', { action: 'first-row', url: join(scratch, `first-${run}`) });
      extra.push(firstRow.seconds - bare.seconds);
    }
    return `Importing the package and committing a first row: ${Math.round(median(extra) * 1000)} ms over bare Node`;
  },

  async workers() {
    const { oneWorkerMs, twoWorkersMs } = await measureWorkers();
    const times = `${seconds(oneWorkerMs / 1000)} by one worker process, ${seconds(twoWorkersMs / 1000)} by two`;
    return `One job: ${times}, a speed-up of ${(oneWorkerMs / twoWorkersMs).toFixed(2)}`;
  },

  commits: () => reportCommits('a Hive folder', 'json'),

  async delta() {
    const { delta, hive } = await measureDeltaWriting(STANDARD, repeats, scratch);
    return `Objects to Delta: ${seconds(delta)}, ${(delta / hive).toFixed(2)} times the ${seconds(hive)} of Hive Parquet`;
  },

  async incremental() {
    const { incremental, full } = await measureIncrementalCopy(STANDARD, repeats, scratch);
    return `Copying 1,000 new rows of a Delta table: ${incremental.toFixed(2)} s, ${(incremental / full).toFixed(2)} times the ${seconds(full)} of a full copy`;
  },

  'delta-commits': () => reportCommits('a Delta table', 'delta'),

  kafka: () => reportKafka(repeats, scratch),

  sink: () => reportSinkRequests('a Hive folder', 'parquet'),

  'delta-sink': () => reportSinkRequests('a Delta table', 'delta'),

  postgres: () => measureReplication(STANDARD.rows, repeats, scratch),

  async 'delta-large'() {
    const { appendCpuSeconds, checkpointCpuSeconds, readPeakBytes } = await measureLargeTable(scratch);
    return (
      `A Delta table of 100,000 files and 10,000 versions: a cold append takes ${appendCpuSeconds.toFixed(2)} s of CPU, ` +
      `or ${seconds(checkpointCpuSeconds)} with a checkpoint, and a pruned read ${Math.round(readPeakBytes / 1e6)} MB`
    );
  },

  async 'delta-markers'() {
    const { none, many } = await measureMarkers();
    const [bare, usual, mean] = [none.medianMs, many.medianMs, many.meanMs].map((ms) => ms.toFixed(1));
    return (
      `A warm one-row append to a Delta table with 200,000 keys and loaded files: ${usual} ms, against ${bare} ms with ` +
      `none; ${mean} ms on average with the checkpoints`
    );
  },
};

async function reportCommits(target: string, format: 'json' | 'delta'): Promise<string> {
  const { commitsPerSecond, worstWaitMs } = await measureCommits(format);
  return `32 appenders to ${target} at 20 ms a request: ${commitsPerSecond.toFixed(1)} commits a second, worst wait ${seconds(worstWaitMs / 1000)}`;
}

function seconds(value: number): string {
  return `${value.toFixed(1)} s`;
}

function tableRow({ title, lakesink, duckdb }: Comparison): string {
  const both = (show: (figures: Figures) => string | undefined): string =>
    [lakesink, duckdb]
      .map((figures) => figures && show(figures))
      .filter(Boolean)
      .join(' / ');
  const megabytes = (bytes?: number): string | undefined =>
    bytes ? `${Math.round(bytes / 1e6).toLocaleString('en-US')} MB` : undefined;

  const cells = [
    title,
    both((figures) => seconds(figures.seconds)),
    duckdb ? (duckdb.seconds / lakesink.seconds).toFixed(2) : '',
    both(({ peakBytes }) => megabytes(peakBytes)),
    both(({ files }) => files?.toLocaleString('en-US')),
    both(({ bytes }) => megabytes(bytes)),
  ];
  return `| ${cells.join(' | ')} |`;
}

function chosen<Item>(items: Record<string, Item>): Item[] {
  return Object.keys(items)
    .filter((name) => positionals.length === 0 || positionals.includes(name))
    .map((name) => items[name]);
}

try {
  const names = Object.keys({ ...CASES, ...OTHERS });
  const unknown = positionals.find((name) => !names.includes(name));
  if (unknown) throw new Error(`There is no benchmark "${unknown}". There are ${names.join(', ')}.`);

  console.log(
    `Node ${process.version}, ${availableParallelism()} cores, ${process.arch} ${cpus()[0].model}. Each pair is lakesink / DuckDB.\n`,
  );
  console.log(
    "| Case | Time | Our speed over DuckDB's | Peak memory | Files | Size |\n|---|---|---|---|---|---|",
  );
  const comparisons: Comparison[] = [];
  for (const benchmark of chosen(CASES)) {
    const comparison = await compare(benchmark, repeats, scratch);
    comparisons.push(comparison);
    console.log(tableRow(comparison));
  }
  if (flags.chart) await writeFile(flags.chart, drawChart(comparisons));

  console.log();
  for (const report of chosen(OTHERS)) console.log(`- ${await report()}`);
} finally {
  await rm(scratch, { recursive: true, force: true });
}

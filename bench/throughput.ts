import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { checkOutput, type Output, type Workload } from './check.ts';
import { besideBench, measure, median, type Run } from './measure.ts';

export interface Figures extends Partial<Output> {
  readonly seconds: number;
  readonly peakBytes: number;
}

export interface Comparison {
  readonly title: string;
  readonly lakesink: Figures;
  readonly duckdb?: Figures;
}

type Engine = 'lakesink' | 'duckdb';

/** One case: how an engine runs it, and how its output is checked. */
export interface Case {
  readonly title: string;
  readonly engines?: readonly Engine[];
  prepare?(): Promise<unknown>;
  run(engine: Engine, folder: string): Promise<Run>;
  check(folder: string, run: Run): Promise<Output | undefined>;
}

export function program(engine: Engine, settings: object, env?: Record<string, string>): Promise<Run> {
  return measure([besideBench(`programs/${engine}.mjs`), JSON.stringify(settings)], env);
}

export function writing(title: string, format: string, workload: Workload): Case {
  return {
    title,
    run: (engine, url) => program(engine, { action: 'write', url, format, ...workload }),
    check: (folder) => checkOutput(folder, format, workload),
  };
}

/** From one CSV or JSON Lines file, or from a partitioned Parquet folder, to a partitioned Parquet folder. */
export function converting(
  title: string,
  from: 'csv' | 'jsonl' | 'parquet',
  workload: Workload,
  scratch: string,
): Case {
  const input = join(scratch, from === 'parquet' ? 'events' : `events.${from}`);
  return {
    title,
    async prepare() {
      if (from === 'parquet')
        return program('lakesink', { action: 'write', url: input, format: from, ...workload });
      const file = openSync(input, 'w');
      execFileSync(process.execPath, [besideBench('events.mjs'), String(workload.rows), from], {
        stdio: ['ignore', file],
      });
      return closeSync(file);
    },
    run: (engine, url) =>
      engine === 'lakesink'
        ? measure([besideBench('../dist/cli.js'), 'write', input, url, '--partition-by', 'day,country'])
        : program(engine, { action: 'convert', url, input, from, format: 'parquet' }),
    check: (folder) => checkOutput(folder, 'parquet', workload),
  };
}

export function reading(title: string, workload: Workload, scratch: string): Case {
  const url = join(scratch, 'to-read');
  return {
    title,
    prepare: () => program('lakesink', { action: 'write', url, format: 'parquet', ...workload }),
    run: (engine) => program(engine, { action: 'read', url }),
    async check(_, { stdout }) {
      assert.equal(Number(stdout), (workload.rows * (workload.rows - 1)) / 2);
      return undefined;
    },
  };
}

/** The engines take turns, so that a change in the machine's pace touches both. Every output is checked. */
export async function compare(benchmark: Case, repeats: number, scratch: string): Promise<Comparison> {
  const { title, engines = ['lakesink', 'duckdb'] } = benchmark;
  const folder = join(scratch, 'out');
  const runs: (Run & Partial<Output> & { engine: Engine })[] = [];
  await benchmark.prepare?.();

  for (let repeat = 0; repeat < repeats; repeat++) {
    for (const engine of engines) {
      // Otherwise one run would pay for writing back what the one before left in the page cache.
      execFileSync('sync');
      const run = await benchmark.run(engine, folder);
      runs.push({ engine, ...run, ...(await benchmark.check(folder, run)) });
      await rm(folder, { recursive: true, force: true });
    }
  }

  function figures(engine: Engine): Figures {
    const own = runs.filter((run) => run.engine === engine);
    const seconds = median(own.map((run) => run.seconds));
    return { ...own[0], seconds, peakBytes: Math.max(...own.map((run) => run.peakBytes)) };
  }
  return {
    title,
    lakesink: figures('lakesink'),
    duckdb: engines.includes('duckdb') ? figures('duckdb') : undefined,
  };
}

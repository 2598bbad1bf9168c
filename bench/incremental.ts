import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { dataset } from 'lakesink';
import { duckdb } from '../test/support/duckdb.ts';
import type { Workload } from './check.ts';
import { events } from './events.mjs';
import { besideBench, measure, median } from './measure.ts';
import { program } from './throughput.ts';

const NEW_ROWS = 1000;

/** A sum that a lost, doubled or changed row would alter. Neither copy has replaced a file, so all of them count. */
function fingerprint(folder: string): Promise<unknown> {
  const row = 'hash(id, epoch_us(ts), day, country, "user", kind, cents, mobile, url, note)';
  return duckdb(`SELECT count(*) AS n, sum(${row}) AS sum FROM read_parquet('${folder}/day=*/*.parquet')`);
}

/** The median seconds to bring a copy up to date after an append to its source, and to copy all of that source. */
export async function measureIncrementalCopy(
  workload: Workload,
  repeats: number,
  scratch: string,
): Promise<{ incremental: number; full: number }> {
  const source = join(scratch, 'bronze');
  const times = { incremental: [] as number[], full: [] as number[] };

  async function copy(how: keyof typeof times): Promise<number> {
    execFileSync('sync');
    return (await measure([besideBench('programs/copy.mjs'), source, join(scratch, how), how])).seconds;
  }

  await program('lakesink', { action: 'write', url: source, format: 'delta', ...workload });
  await copy('incremental');
  for (let repeat = 0; repeat < repeats; repeat++) {
    await dataset(source).write(events(NEW_ROWS, { days: workload.days, seed: 2 + repeat }), {
      mode: 'append',
    });
    times.incremental.push(await copy('incremental'));
    times.full.push(await copy('full'));
    assert.deepEqual(
      await fingerprint(join(scratch, 'incremental')),
      await fingerprint(join(scratch, 'full')),
    );
    await rm(join(scratch, 'full'), { recursive: true });
  }
  return { incremental: median(times.incremental), full: median(times.full) };
}

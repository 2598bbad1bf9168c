import type { Batch } from '../batch/batch.ts';
import type { Scan, ScanRequest } from '../batch/source.ts';
import { checkPathColumns } from '../files/path-columns.ts';
import type { ScanPlan } from '../files/scan-plan.ts';
import { divisible } from '../ingest/splits.ts';
import { divideFiles } from './divide-files.ts';
import { bindQuery, isWhole, namesIn, type Query } from './query.ts';
import { FileScan } from './scan-files.ts';

/** Answers a query from the files of a plan. The caller has already added the query's `fileColumn` to the plan. */
export async function scanPlan(plan: ScanPlan, query: Query, request: ScanRequest): Promise<Scan> {
  const { partitions, files } = plan;
  const types = new Map(request.types);
  if (query.fileColumn !== undefined) types.delete(query.fileColumn);
  const decoding = await plan.describe({ ...request, types, wanted: namesIn(query) });
  checkPathColumns(plan, query.fileColumn, decoding.columns);

  const { schema, needed, filter, run } = bindQuery(query, decoding.columns, partitions);
  const { reject, signal } = request;
  // A column that cannot be read is refused only when rows are asked for, so that `schema()` can show it.
  const start = (): FileScan =>
    new FileScan(plan, decoding, partitions, { columns: needed, filter, reject, signal });

  async function* read(): AsyncIterable<Batch> {
    if (!query.countOnly || needed.length > 0) return yield* start().read(files);

    // A count opens only the files whose number of rows is unknown.
    const length = files.reduce((sum, { rows = 0 }) => sum + rows, 0);
    yield { schema: [], columns: [], length, positionOf: (row) => ({ unit: 'row', number: row + 1 }) };
    yield* start().read(files.filter(({ rows }) => rows === undefined));
  }

  const batches = run(read());
  // Other threads can share the work only if the query takes every row and column as it is.
  const shared = isWhole(query)
    ? divisible(batches, (threads) => divideFiles(start(), files, threads))
    : batches;
  return { schema, batches: shared, warnings: decoding.warnings };
}

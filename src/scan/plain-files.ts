// Plain files that can be read in one pass. All others have their columns inferred first, and go through `scanPlan`.

import { isDeepStrictEqual } from 'node:util';
import { type Batch, constantColumns, reshape } from '../batch/batch.ts';
import { MAX_WARNINGS, type Scan, type ScanRequest } from '../batch/source.ts';
import { commonFormat, type ReadSpec } from '../files/inference.ts';
import { type OneFilePlan, planOneFile } from '../files/one-file.ts';
import { checkPathColumns, folderValues } from '../files/path-columns.ts';
import { ReadAhead } from '../files/read-ahead.ts';
import type { SelectionPlan } from '../files/selection.ts';
import { formatByName } from '../formats/extensions.ts';
import { openUserText } from '../ingest/index.ts';
import type { Schema } from '../schema/types.ts';
import { bindQuery, isWhole, type Query } from './query.ts';
import { scanPlan } from './run-plan.ts';
import { partitionDatums } from './scan-files.ts';

export async function scanOneFile(plan: OneFilePlan, query: Query, consumer: ScanRequest): Promise<Scan> {
  const { input, userText, partitions } = plan;
  if (!userText) return scanPlan(plan, query, consumer);

  // With no header the types name the columns. Otherwise a file may repeat the column of one of its folders.
  const types = new Map(consumer.types);
  if (userText.csv.header === false) for (const { name } of partitions) types.delete(name);

  // A query may name columns that the consumer does not take, and is bound to the first schema. So the consumer's
  // limits on the columns, and its permission to guess or widen types, are not passed on.
  const takesAll = isWhole({ ...query, countOnly: false });
  const { reject, signal } = consumer;
  const source = await openUserText(input, userText);
  const scan = await source.scan(takesAll ? { ...consumer, types } : { types, reject, signal });

  const rows = withPathColumns(scan, plan, query.fileColumn, types);
  if (takesAll) return rows;

  // An empty file has no columns to check a query against.
  const { where, columns } = scan.schema.length > 0 ? query : {};
  const limit = plan.files.length > 0 ? query.limit : 0;
  const { schema, run } = bindQuery({ ...query, where, columns, limit }, scan.schema, partitions);
  return { ...scan, schema, batches: run(rows.batches) };
}

/**
 * Adds the columns that come from the file's path to a scan whose own columns may change from batch to batch.
 * If the file has a column of the same name, the path's value is used.
 */
function withPathColumns(
  scan: Scan,
  plan: OneFilePlan,
  fileColumn: string | undefined,
  declared: ReadSpec['types'],
): Scan {
  const { partitions, files, input } = plan;
  if (partitions.length === 0) return scan;
  const isKept = ({ name }: Schema[number]): boolean => !partitions.some((column) => column.name === name);
  const extend = (own: Schema): Schema => [...own.filter(isKept), ...partitions];

  // A JSON scan may have a column only because it is declared, so such a column counts once a row has it.
  const undeclared = scan.schema.filter(({ name }) => !declared.has(name));
  checkPathColumns(plan, fileColumn, undeclared);

  let given = scan.schema;
  let schema = extend(given);
  async function* batches(): AsyncIterable<Batch> {
    const constantsFor = constantColumns(partitions, partitionDatums({ file: files[0], input }, partitions));
    for await (const batch of scan.batches) {
      if (batch.schema !== given) [given, schema] = [batch.schema, extend(batch.schema)];
      const inRows = given.filter((_, index) => batch.columns[index].hasPresentCell(batch.length));
      checkPathColumns(plan, fileColumn, inRows);

      const own = batch.columns.filter((_, index) => isKept(given[index]));
      yield reshape(batch, { schema, columns: [...own, ...constantsFor(batch.length)] });
    }
  }
  return { ...scan, schema, batches: batches() };
}

export async function scanSelection(
  spec: ReadSpec,
  chosen: SelectionPlan,
  query: Query,
  request: ScanRequest,
): Promise<Scan> {
  if (chosen.samples.length === 0) return { schema: [], batches: noBatches() };
  const plan = { ...chosen, files: chosen.files.filter(({ size }) => size > 0) };

  const hasFixedColumns = request.closed || request.closedExceptFor !== undefined;
  const readsEachAlone = hasFixedColumns && isWhole(query) && !plan.samples.some(({ writer }) => writer);
  return readsEachAlone ? scanEach(spec, plan, query, request) : scanPlan(plan, query, request);
}

async function* noBatches(): AsyncIterable<Batch> {}

/** Where the consumer has fixed the columns, each file is read as it would be alone. */
async function scanEach(
  spec: ReadSpec,
  plan: SelectionPlan,
  query: Query,
  request: ScanRequest,
): Promise<Scan> {
  const { root, files } = plan;
  const { csv, json } = spec;
  const ahead = new ReadAhead(files.map((file) => plan.taskFor(file).input));
  const formats = files.map(
    ({ path }) => spec.format ?? formatByName(path) ?? commonFormat(spec, root, files),
  );
  const warnings: string[] = [];

  function scanOne(index: number): Promise<Scan> {
    const file = files[index];
    const own = folderValues(file.path);
    const partitions = plan.partitions.filter(
      ({ name }) => name === query.fileColumn || Object.hasOwn(own, name),
    );
    const alone = planOneFile(ahead.inputs[index], { name: formats[index], csv, json, isListed: true });
    return scanOneFile({ ...alone, partitions, files: [file] }, query, request);
  }

  async function* batches(): AsyncIterable<Batch> {
    let { schema } = first;
    try {
      for (const index of files.keys()) {
        let given: Schema | undefined;
        const scan = index === 0 ? first : await scanOne(index);
        for await (const batch of scan.batches) {
          // A consumer takes any new schema object to mean that the columns changed, so an equal one is not passed on.
          if (batch.schema !== given && !isDeepStrictEqual(batch.schema, schema)) schema = batch.schema;
          given = batch.schema;
          yield reshape(batch, { schema });
        }
        if (warnings.length < MAX_WARNINGS) warnings.push(...(scan.warnings ?? []));
      }
    } finally {
      await ahead.close();
    }
  }

  const first = await scanOne(0).catch(async (error) => {
    await ahead.close();
    throw error;
  });
  return { schema: first.schema, batches: batches(), warnings };
}

import type { Batch } from '../batch/batch.ts';
import { reshape } from '../batch/batch.ts';
import { Column } from '../batch/column.ts';
import type { Location } from '../core/location.ts';
import type { DecodeRequest, InputFile } from '../formats/format.ts';
import { loadFormat } from '../formats/index.ts';
import type { PartitionColumn } from '../partition/values.ts';
import type { Datum } from '../schema/datum.ts';
import type { DataType } from '../schema/types.ts';
import type { DataFile } from '../table/hive/data-files.ts';
import type { Contents } from './contents.ts';
import { partitionValues } from './folder-layout.ts';
import { openDataFiles, readingAhead } from './open-file.ts';

/** Which columns to decode, and which rows may be passed over. */
export type Demand = Omit<DecodeRequest, 'csv' | 'schema'>;

export async function* decodeFile(
  file: InputFile,
  { format, columns, decode }: Contents,
  demand: Demand,
): AsyncIterable<Batch> {
  const decoder = decode ? { decode } : await loadFormat(format.name);
  for await (const batch of decoder.decode(file, { ...demand, csv: format.csv, schema: columns })) {
    demand.signal?.throwIfAborted();
    yield batch;
  }
}

/** The rows of these files, with the columns of their innermost folders last. */
export async function* scanPartitions(
  root: Location,
  contents: Contents,
  partitions: readonly PartitionColumn[],
  files: readonly DataFile[],
  demand: Demand,
): AsyncIterable<Batch> {
  const schema = [...demand.columns, ...partitions];
  const inputs = readingAhead(openDataFiles(root, files));
  for (const [index, file] of files.entries()) {
    const values = partitionValues(root, file, partitions);
    let constants: Column[] = [];
    let capacity = -1;

    for await (const batch of decodeFile(inputs[index], contents, demand)) {
      if (batch.length > capacity) {
        capacity = batch.length;
        constants = partitions.map(({ type }, depth) => constantColumn(type, values[depth], batch.length));
      }
      yield reshape(batch, { schema, columns: [...batch.columns, ...constants] });
    }
  }
}

function constantColumn(type: DataType, datum: Datum, length: number): Column {
  const column = new Column(type, Math.max(1, length));
  column.set(0, datum);
  column.nulls.fill(column.nulls[0]);
  column.longs.fill(column.longs[0]);
  return column;
}

import { type Batch, conform, reshape } from '../../batch/batch.ts';
import { type BatchSource, rowError, type Scan, type ScanRequest } from '../../batch/source.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { agreeOnFields } from '../../schema/merge.ts';
import { quoteValue } from '../../schema/outline.ts';
import { type DataType, type Field, type Schema, sameType, typeName } from '../../schema/types.ts';
import { WIDENINGS } from '../../schema/widening.ts';
import type { FramePlan } from './plan.ts';

/** The rows of `first` and then those of `second`, with columns matched by name. As in Spark, each keeps its partitions. */
export function unionPlan(first: FramePlan, second: FramePlan): FramePlan {
  function open(): BatchSource {
    const sources = [first.open(), second.open()];
    return {
      scan: async (request) => scanBoth(sources, request, await first.partitionCount()),
      async close() {
        await Promise.all(sources.map((source) => source.close()));
      },
    };
  }

  return {
    open,
    partitionCount: async () => (await first.partitionCount()) + (await second.partitionCount()),
    size: async () => (await first.size()) + (await second.size()),
  };
}

async function scanBoth(
  sources: readonly BatchSource[],
  request: ScanRequest,
  firstPartitions: number,
): Promise<Scan> {
  const schemas: Schema[] = [[], []];
  const scans: Scan[] = [];

  for (const [side, source] of sources.entries()) {
    // A source knows only its own values. So a column that the other source has too may widen only to that source's type.
    function mayWiden(from: Field | undefined, to: Field): boolean {
      const other = schemas[1 - side].find(({ name, isAllNull }) => name === to.name && !isAllNull);
      if (other && (to.isAllNull || sameType(other.type, to.type))) return true;
      return (!other || agreeOnFields(other.type, to.type)) && request.mayWiden?.(from, to) === true;
    }
    // A wrong guess restarts both scans, and the other source may be a stream.
    scans[side] = await source.scan({ ...request, mayGuess: false, mayWiden });
    schemas[side] = scans[side].schema;
  }

  let schema = unionOf(schemas);
  const warnings: string[] = [];

  async function* batches(): AsyncIterable<Batch> {
    for (const [side, scan] of scans.entries()) {
      for await (const batch of scan.batches) {
        if (batch.schema !== schemas[side]) {
          schemas[side] = batch.schema;
          schema = unionOf(schemas);
        }
        const whole = conform(batch, schema, (row, field, value) => {
          const reason = `${quoteValue(value)} does not fit ${typeName(field.type)}. ${declareAdvice(field.name)}`;
          throw rowError({ code: 'SCHEMA_MISMATCH', column: field.name, reason }, batch.positionOf(row));
        });
        yield side === 0 ? whole : inLaterPartitions(whole, firstPartitions);
      }
      warnings.push(...(scan.warnings ?? []));
    }
  }

  return {
    schema,
    batches: batches(),
    warnings,
    tables: scans.flatMap(({ tables = [] }) => tables),
  };
}

function inLaterPartitions(batch: Batch, offset: number): Batch {
  const tasks = batch.tasks?.map((task) => task + offset) ?? new Int32Array(batch.length).fill(offset);
  return reshape(batch, { tasks });
}

function unionOf(schemas: readonly Schema[]): Schema {
  const fields = new Map<string, Field>();
  for (const { name, type, isAllNull } of schemas.flat()) {
    const earlier = fields.get(name);
    if (!earlier || earlier.isAllNull) fields.set(name, { name, type, isAllNull });
    else if (!isAllNull) fields.set(name, { name, type: commonType(name, earlier.type, type) });
  }
  return [...fields.values()];
}

function commonType(column: string, a: DataType, b: DataType): DataType {
  const type = WIDENINGS.union(a, b);
  if (type) return type;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `union got ${typeName(a)} from one frame and ${typeName(b)} from the other. ${declareAdvice(column)}`,
    { column, suggestions: [{ option: 'schema' }] },
  );
}

function declareAdvice(column: string): string {
  return `Declare one type for column ${quote(column)} in the schema of both sources.`;
}

// This program is only compiled. It holds the calls that must compile, and those that must not.

import type { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { DefaultAzureCredential, TokenCredential } from '@azure/identity';
import { Kafka } from 'kafkajs';
import {
  type CompactOptions,
  createDataFrame,
  type DataFrame,
  type Dataset,
  type DatasetOptions,
  dataset,
  day,
  hour,
  type ReadOptions,
  type ReadRow,
  type Sink,
  type SinkOptions,
  type Where,
  type WriteOptions,
} from 'lakesink';
import { eventHubTrigger } from 'lakesink/azure-functions';
import { jobWorker } from 'lakesink/bullmq';
import { consume } from 'lakesink/kafka';

interface Order {
  id: number;
  placedAt: Date;
  country: string;
  note?: string;
  address?: { city: string };
}

declare const order: Order;
declare const readable: Readable;
declare const names: string[];
declare const name: string;
declare const where: Where;
declare const compactOptions: CompactOptions;
declare const readOptions: ReadOptions;
declare const writeOptions: WriteOptions;
declare const sinkOptions: SinkOptions;
declare const datasetOptions: DatasetOptions<Order>;

const orders = dataset<Order>('orders', { partitionBy: [day('placedAt', { as: 'dt' }), 'country'] });
const untyped = dataset('untyped');

// Misspelt columns.
// @ts-expect-error
orders.read({ where: { contry: 'NO' } });
// @ts-expect-error
orders.read({ where: { id: 1, contry: 'NO' }, columns: ['id'], fileColumn: 'file' });
// @ts-expect-error
orders.read({ where: { placed_day: '2024-03-01' } });
// @ts-expect-error
orders.read({ columns: ['id', 'contry'] });
// @ts-expect-error
orders.read({ columns: ['address.cty'] });
// @ts-expect-error
orders.read({ columns: ['placedAt.getTime'] });
// @ts-expect-error
orders.partitions({ contry: 'NO' });
// @ts-expect-error
orders.delete({ contry: 'NO' });
// @ts-expect-error
orders.compact({ where: { contry: 'NO' } });
// @ts-expect-error
orders.write([order], { replaceWhere: { contry: 'NO' } });
// @ts-expect-error
orders.write([order], { mode: 'upsert', key: 'idd' });
// @ts-expect-error
orders.write([order], { mode: 'upsert', key: ['id', 'contry'] });
// @ts-expect-error
orders.write([order], { mode: 'upsert', key: 'id', latestBy: 'placed' });
// @ts-expect-error
orders.write([order], { mode: 'upsert', key: 'id', within: { contry: 'NO' } });
// @ts-expect-error
orders.writer({ mode: 'upsert', key: 'idd' });
// @ts-expect-error
orders.sink({ mode: 'upsert', key: 'idd' });
// @ts-expect-error
orders.beginJob({ tasks: 1, replaceWhere: { contry: 'NO' } });
// @ts-expect-error
orders.read().select('contry');
// @ts-expect-error
orders.read({ columns: ['id'] }).drop('country');
// @ts-expect-error
orders.read().rename({ contry: 'land' });
// @ts-expect-error
dataset<Order>('orders', { partitionBy: day('placed', { as: 'orderDay' }) });

// Wrong rows.
const sink = orders.sink({
  mode: 'upsert',
  key: ['id', 'dt'],
  latestBy: 'placedAt',
  deleteWhen: { op: 'd' },
});
// @ts-expect-error
sink.write({ ...order, id: 'one' });
// @ts-expect-error
sink.write([{ ...order, contry: 'NO' }]);
// @ts-expect-error
sink.write('text');
// @ts-expect-error
orders.sink().end({ id: 1 });
// @ts-expect-error
orders.writer().write({ id: 1 });
// @ts-expect-error
dataset<{ id?: number }>('optional').sink().write({ id: 'one' });
// @ts-expect-error
dataset<{ sku: string }>('products').write(orders.read());

// A typed sink is a Writable.
sink.write(order, (error) => error?.message);
sink.end([order], () => {});
sink.end();
await pipeline(readable, sink);
await pipeline([order], sink);
readable.pipe(sink);
export const streams: [Writable, NodeJS.WritableStream, Sink] = [sink, sink, sink];

// Time rules.
orders.read({ where: { dt: { gte: '2024-03-01' } } });
orders.write([order], { replaceWhere: { dt: '2024-03-01' } });
dataset<Order>('orders', { partitionBy: hour('placedAt') }).partitions({ placedAt_hour: '2024-03-01-09' });
const partitionBy = day('placedAt', { as: 'orderDay' });
const open = dataset<Order>('orders', { partitionBy });
export const ids: { id: number }[] = await open.read({ where: { orderDay: '2024-03-01' } }).collect();
const named = dataset<Order, { orderDay: string }>('orders', { partitionBy });
named.delete({ orderDay: '2024-03-01' });
// @ts-expect-error
named.delete({ orderDy: '2024-03-01' });
orders.compact({ where: { dt: { lt: '2024-03-01' }, country: 'NO' }, dryRun: true });
named.compact({ where: { orderDay: '2024-03-01' } });
// @ts-expect-error
named.compact({ where: { orderDy: '2024-03-01' } });

// The row type may be the table's shape before a migration or after it, so `alter` takes any name.
orders.alter({ drop: ['note'], rename: { country: 'land' } });
orders.alter({ drop: ['legacy'], types: { placed: 'timestamp' } });
orders.alter({ rename: { placed: 'placedAt' } });

// Names and options that are only known at run time.
untyped.read({ where, columns: names, fileColumn: name });
untyped.write([{ a: 1 }], { mode: 'upsert', key: 'b', within: { c: 1 } });
untyped.sink({ mode: 'upsert', key: names }).write(JSON.parse('1') as unknown);
export const loose: unknown = (await untyped.read({ columns: ['a'] }).collect())[0].b;
export const some: { id?: number }[] = await orders.read({ where, columns: names }).collect();
orders.read(readOptions);
orders.delete(where);
orders.compact({ where });
orders.compact(compactOptions);
untyped.compact({ where: { any: 1 } });
orders.write([order], writeOptions);
orders.write([order], { ...writeOptions, key: names, latestBy: name });
orders.writer(writeOptions);
orders.sink(sinkOptions);
dataset<Order>('orders', datasetOptions).write([order]);
declare const typed: { read: ReadOptions<Order>; write: WriteOptions<Order>; where: Where<Order> };
orders.read(typed.read);
orders.write([order], typed.write);
named.delete(typed.where);
untyped.delete(typed.where);

// A row type that the caller gives, or that follows from where an untyped frame goes.
export const given: Order[] = await orders.read<Order>({ columns: ['id'], bigint: true }).collect();
// biome-ignore lint/suspicious/noExplicitAny: programs use it.
export const anything: number = (await orders.read<any>().collect())[0].total;
export const frame: DataFrame<Order> = untyped.read({ where: { any: 1 }, columns: ['any'] });
orders.write(untyped.read());
orders.write(createDataFrame(new Uint8Array(), { format: 'csv' }));
orders.read<Order & { extra: number }>({ columns: ['extra'], where: { dt: '2024-03-01' } });

// Changes are typed as rows are, with three more columns.
const changed = orders.changes({ columns: ['id'], where: { _change_type: 'insert' }, bigint: true });
export const changes: { id: number | bigint; _commit_version: bigint }[] = await changed.collect();
export const versions: { country: string; _commit_version: number }[] = await orders.changes().collect();
export const skus: { sku: string }[] = await orders.changes<{ sku: string }>({ after: 1 }).collect();
// @ts-expect-error
changed.select('country');
// @ts-expect-error
orders.changes({ columns: ['contry'] });

// What was read can be written.
export const rows: ReadRow<Order>[] = await orders.read().collect();
orders.write(orders.read());
orders.write(rows);
untyped.write(orders.read(), { mode: 'append', offsets: { stream: 's', of: (row) => row.id } });

// A typed dataset goes where any dataset does.
export const datasets: [Dataset[], Dataset<Order>[]] = [
  [orders, open, named],
  [open, named, untyped, dataset('inferred')],
];
const hub = { connection: 'HUB', eventHubName: 'orders', deadLetter: { to: orders } };
eventHubTrigger(named, hub);
eventHubTrigger(orders, { ...hub, mode: 'upsert', key: 'id' });
// @ts-expect-error
eventHubTrigger(orders, { ...hub, mode: 'upsert', key: 'idd' });
jobWorker(named, { queueName: 'orders', rows: () => [order], workerOptions: { connection: {} } });

const kafka = new Kafka({ brokers: [] });
const group = { groupId: 'lake', topics: ['orders'], deadLetter: { to: orders } };
consume(kafka, orders, {
  ...group,
  map: (body: Order | null, { offset }) => body && { ...body, id: offset },
});
consume(kafka, orders, { ...group, mode: 'upsert', key: 'id', missingColumns: 'keep' });
// @ts-expect-error
consume(kafka, orders, { ...group, mode: 'upsert', key: 'idd', missingColumns: 'keep' });
// @ts-expect-error
consume(kafka.consumer({ groupId: 'lake' }), orders, group);

export async function load<Row extends object>(data: Dataset<Row>, row: Row): Promise<Row[]> {
  await data.writer({ mode: 'append' }).write(row);
  await data.write([row], { mode: 'append' });
  data.sink().write(row);
  return data.read<Row>({ limit: 1 }).collect();
}

export function readGeneric<Row extends object>(data: Dataset<Row>): DataFrame<Row> {
  return data.read();
}

// Options and values of the type `any`.
export const country: string = (await orders.read(JSON.parse('{}')).collect())[0].country;
orders.update({ id: 1 }, (row) => ({ id: row.id + 1 }), JSON.parse('{}'));
orders.update({ id: 1 }, (row) => JSON.parse(row.country));

export function readAs<Out>(url: string): DataFrame<Out> {
  return dataset(url).read<Out>({ where: { any: 1 } });
}

// The SDK's credentials fit the option, which is typed by shape.
declare const credential: TokenCredential | DefaultAzureCredential;
dataset('abfss://lake@account.dfs.core.windows.net/orders', { adls: { credential } });

// A type that contains itself.
type Json = string | number | null | Json[] | { [key: string]: Json };
interface Tree {
  value: Json;
  left?: Tree;
  children: Tree[];
}
dataset<Tree>('trees').read({ columns: ['left.left.left.left.left.value', 'children'] });

import { dataset, day, type WriteResult } from 'lakesink';
import { consume, type KafkaClient } from 'lakesink/kafka';
import { query, replicate } from 'lakesink/postgres';
import { MemoryStorage } from 'lakesink/storage';

interface Order {
  id: number;
  at: Date;
}

const orders = dataset<Order>('orders', { storage: new MemoryStorage(), partitionBy: day('at') });
export const result: WriteResult = await orders.write([{ id: 1, at: new Date() }]);
export const ids: number[] = (await orders.read<Order>().collect()).map((order) => order.id);

// No Kafka client is installed here.
declare const kafka: KafkaClient;
await consume(kafka, orders, {
  groupId: 'lake',
  topics: ['orders'],
  deadLetter: { to: dataset('rejected') },
});

// @ts-expect-error: a misspelt partition column
dataset<Order>('orders', { partitionBy: 'ID' });
// @ts-expect-error: a misspelt source of a time rule
dataset<Order>('orders', { partitionBy: day('att') });
// @ts-expect-error: a misspelt column in the schema
dataset<Order>('orders', { schema: { idd: 'long' } });
// @ts-expect-error: a misspelt column in a row
await orders.write([{ id: 1, at: new Date(), totl: 5 }]);
// @ts-expect-error: a misspelt mode
await orders.write([], { mode: 'apend' });

await dataset('untyped', { partitionBy: ['any', day('name')] }).write([{ any: 1, seq: 2 }], {
  mode: 'append',
  offsets: { stream: 's', of: (row) => row.seq },
});

// These need no types of pg.
declare const client: { query(text: string): Promise<unknown> };
await orders.write(query<Order>(client, 'SELECT id, at FROM orders'), { mode: 'overwrite' });
await replicate({
  name: 'lake',
  tables: ['public.orders', { table: 'public.people', columns: ['id'] }],
  to: ({ name }) => (name === 'orders' ? orders : dataset(name)),
  onCommit: ({ lag }) => lag.ms,
});

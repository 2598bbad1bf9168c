import { dataset, day, type WriteResult } from 'lakesink';
import { MemoryStorage } from 'lakesink/storage';

interface Order {
  id: number;
  at: Date;
}

const orders = dataset<Order>('orders', { storage: new MemoryStorage(), partitionBy: day('at') });
export const result: WriteResult = await orders.write([{ id: 1, at: new Date() }]);
export const ids: number[] = (await orders.read<Order>().collect()).map((order) => order.id);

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

// This program is only compiled, and all of it must compile: options as programs really build them.

import { Readable } from 'node:stream';
import {
  type BeginJobOptions,
  type Dataset,
  dataset,
  type NewFilesOptions,
  type Sink,
  type SinkOptions,
  type Source,
  type UpdateOptions,
  type UpsertOptions,
  type Where,
  type WriteMode,
  type WriteOptions,
  type Writer,
} from 'lakesink';
import { type EventHubTriggerOptions, eventHubTrigger } from 'lakesink/azure-functions';
import { jobFlow } from 'lakesink/bullmq';

interface Order {
  id: number;
  status: 'open' | 'paid';
  total: number;
  note?: string;
}

interface Mine extends WriteOptions {
  label?: string;
}

declare const rows: Order[];
declare const mine: Mine;
declare const mode: WriteMode;
declare const flag: boolean;
declare const upsert: UpsertOptions<Order>;
declare const newFiles: NewFilesOptions;
declare const sinkOptions: SinkOptions;
declare const jobOptions: BeginJobOptions;
declare const triggerOptions: EventHubTriggerOptions<Order>;
declare const source: Source<Order>;

const orders = dataset<Order>('orders', { takeoverAfter: '1m', s3: { requestTimeout: 5000 } });
const deadLetter = { to: dataset('rejects') };
const offsets = { stream: 's', of: (row: { id?: number }) => row.id ?? 0 };
const hub = { connection: 'HUB', eventHubName: 'orders', deadLetter };

// Options in variables, extended and spread.
const options: WriteOptions = { mode: 'upsert', key: 'id' };
orders.write(rows, options);
orders.write(rows, mine);
orders.write(rows, undefined);
orders.write(rows, flag ? options : undefined);
orders.write(rows, JSON.parse('{}'));
orders.write(rows, { mode: JSON.parse('""'), key: 'id' });
orders.write(rows, { mode: JSON.parse('""') });
orders.write(rows, { mode });
orders.write(rows, { mode, key: 'id', offsets, deadLetter, ifUnchangedSince: 1 });
orders.write(rows, { mode: flag ? 'append' : 'overwrite', deadLetter });
orders.write(rows, flag ? { mode: 'upsert', key: 'id' } : { mode: 'append' });
orders.write(rows, flag ? { replaceWhere: { id: 1 } } : { mode: 'overwrite' });
orders.write(rows, { mode: 'append', key: undefined, replaceWhere: flag ? { id: 1 } : undefined });
orders.write(rows, { ...options, mode: 'append' });
orders.write(rows, { ...options, mode: 'upsert' });
orders.write(rows, { ...options, replaceWhere: { id: 1 } });
orders.write(rows, { mode: 'upsert', ...upsert });
orders.write(rows, { mode: 'append', ...newFiles });
orders.write(rows, { mode: 'append', ...(flag && { offsets }) });
orders.write(rows, { mode: 'overwrite', newFilesOnly: false });
orders.write<Order>(rows, { mode: 'upsert', key: 'id' });
orders.sink({ ...sinkOptions, commitEvery: { ms: '30s' } });
orders.beginJob(jobOptions);
orders.beginJob({ tasks: 2, mode });
eventHubTrigger(orders, triggerOptions);

// Options that go together.
orders.write(rows, { mode: 'overwrite', ifUnchangedSince: 1, deadLetter: { ...deadLetter, maxRows: 1 } });
orders.write(rows, { replaceWhere: { id: 1 }, ifUnchangedSince: 1 });
orders.write(orders.read(), { mode: 'upsert', key: 'id', newFilesOnly: true, changedFiles: 'reload' });
orders.write(rows, { mode: 'upsert', key: 'id', latestBy: ['total', 'status'], ifUnchangedSince: 1 });
orders.write(rows, { mode: 'upsert', key: 'id', existingRows: 'skip', offsets, deadLetter });
orders.write(rows, {
  mode: 'upsert',
  key: 'id',
  missingRows: 'delete',
  deleteWhen: { op: 'd' },
  allowEmpty: true,
});
orders.write(rows, {
  mode: 'upsert',
  key: 'id',
  missingRows: flag ? 'delete' : undefined,
  latestBy: 'total',
});
orders.sink({ offsets });
jobFlow(orders, { queueName: 'orders', tasks: [1], mode: 'overwrite' });
eventHubTrigger(orders, { ...hub, map: (body: Order) => ({ ...body, total: 0 }) });

// Sources.
orders.write(source);
dataset('untyped').write(rows as (Order | { other: 1 })[]);
orders.writeTask(await orders.beginJob({ tasks: 1 }), 0, orders.read());
orders.write([]);
orders.write([rows]);
orders.write(new Set(rows));
orders.write(Readable.from(rows));
orders.write(JSON.parse('[]'));
orders.write([{ id: 1, status: 'open', total: 1, note: null }, ...rows]);
orders.write(rows.map(({ id, total }) => ({ id, total, status: 'paid' })));
orders.write(orders.read().map((row) => ({ ...row, status: 'paid' as const })));

orders.write(
  (async function* () {
    yield { id: 1, status: 'open', total: 1 };
  })(),
);

// An upsert takes deletes that have only a key.
declare const changes: ((Order & { op: 'u' }) | { id: number; op: 'd' })[];
orders.write(
  [
    { id: 1, status: 'paid', total: 2, op: 'u' },
    { id: 2, op: 'x' },
  ],
  { mode: 'upsert', key: 'id', deleteWhen: { op: ['d', 'x'] } },
);
orders.write(changes, { mode: 'upsert', key: 'id', deleteWhen: { op: 'd' } });
orders.write([{ id: 2, op: 'd' }], {
  mode: 'upsert',
  key: 'id',
  deleteWhen: { op: 'd' },
  onProgress: ({ rows }) => rows,
});
orders.write([{ id: 1, op: 'd' }], {
  mode: 'upsert',
  key: 'id',
  deleteWhen: { op: 'd' },
  offsets: { stream: 's', of: (row) => row.id },
});
orders.writer({ mode: 'upsert', key: 'id', deleteWhen: { op: 'd' } }).write({ id: 1, op: 'd' });
orders.sink({ mode: 'upsert', key: 'id', deleteWhen: { op: 'd' } }).write({ id: 2, op: 'd' });
eventHubTrigger(orders, {
  ...hub,
  mode: 'upsert',
  key: 'id',
  deleteWhen: { gone: true },
  map: (body: Order) => ({ id: body.id, gone: true as const }),
});

// It takes partial rows too.
orders.write([{ id: 1, total: 2 }], { mode: 'upsert', key: 'id' });
orders.write([{ id: 1, total: 2, op: 'u' }], { mode: 'upsert', key: 'id', deleteWhen: { op: 'd' } });
orders.write([{ id: 1, total: undefined, note: null }], { mode, key: 'id', missingColumns: 'keep' });
orders.write(orders.read({ columns: ['id', 'note'] }), { mode: 'upsert', key: 'id', missingColumns: 'keep' });
orders.write(dataset('untyped').read(), { mode: 'upsert', key: 'id' });
orders.writer({ mode: 'upsert', key: 'id', missingColumns: 'null' }).write({ id: 1 });
orders.sink({ mode: 'upsert', key: 'id', missingColumns: 'keep' }).write({ id: 1 });
export const whole: [Writer<Order>, Sink<Order>] = [
  orders.writer({ mode: 'upsert', key: 'id' }),
  orders.sink({ mode: 'upsert', key: 'id' }),
];

// Updates.
declare const values: Partial<Order>;
declare const updateOptions: UpdateOptions;
orders.update({ id: 1 }, { status: 'paid', note: null });
orders.update({}, values, updateOptions);
orders.update({}, (row) => ({ total: row.total * 2, status: 'paid' }), { idempotencyKey: 'k' });
orders.update({}, async (row) => ({ ...row, note: row.note?.trim() ?? null }));
orders.update({}, (row) => (row.total > 0 ? { status: 'open' } : {}));
orders.update({}, (row) => (row.total > 0 ? { status: 'open' } : { total: 0 }));
orders.update({}, (row) => ({ id: BigInt(row.id) + 1n }), { bigint: true });
dataset<Order, { total: string; dt: string }>('orders').update({}, (row) => ({
  ...row,
  total: row.total.trim(),
}));
dataset('untyped').update({ a: 1 }, values);
dataset('untyped').update({ a: 1 }, { b: 2 });
dataset('untyped').update({ a: 1 }, (row) => ({ b: row.c }));

// Durations.
const ages = { olderThan: '7d' };
orders.vacuum(ages);
orders.repair({ olderThan: 0, forgetKeysOlderThan: '30 days' });

// Functions for any row type, or any options.
export async function load<Row extends object>(
  data: Dataset<Row>,
  rows: Row[],
  key: string,
  where: Where<Row>,
) {
  await data.write(rows, { mode: 'upsert', key });
  await data.write(rows, { replaceWhere: where });
  await data.update(where, rows[0]);
  await data.write(rows, { mode, offsets: { stream: 's', of: (_row: Row) => 1 } });
  await data.writer({ mode: 'upsert', key }).write(rows);
  data.sink({ mode: 'upsert', key }).write(rows[0]);
}

export function writeWith<Options extends WriteOptions>(options: Options) {
  return orders.write(rows, options);
}

export function append<Row extends object>(data: Dataset<Row>, rows: Row[], options: WriteOptions<Row>) {
  return data.write(rows, { ...options, mode: 'append' });
}

export function upsertBy<Key extends 'id' | 'total'>(key: Key) {
  return orders.write(rows, { mode: 'upsert', key });
}

export function readOnly<Name extends 'id' | 'total'>(columns: Name[]) {
  return orders.read({ columns });
}

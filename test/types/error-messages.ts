// This program is only compiled. Each comment that starts with "Error" gives text of the message for the next line.

import { type DataFrame, dataset, type JobTicket, type WriteMode } from 'lakesink';
import { eventHubTrigger } from 'lakesink/azure-functions';
import { jobFlow } from 'lakesink/bullmq';

interface Order {
  id: number;
  total: number;
  note?: string;
}

declare const rows: Order[];
declare const wrong: { id: number; total: string }[];
declare const stream: AsyncGenerator<(typeof wrong)[0]>;
declare const frame: DataFrame<(typeof wrong)[0]>;
declare const mode: WriteMode;
declare const ticket: JobTicket;

const orders = dataset<Order>('orders');
const deadLetter = { to: dataset('rejects') };
const offsets = { stream: 's', of: (row: Order) => row.id };
const hub = { connection: 'HUB', eventHubName: 'orders', deadLetter };

// An incremental copy.
const incremental = { name: 'orders' };
orders.write(orders.read(), { mode: 'upsert', key: 'id', incremental: { name: 'orders', deletes: 'apply' } });
orders.write(orders.read(), { mode, incremental, deadLetter: { ...deadLetter, maxRows: 1 } });
// Error: incremental needs the mode 'append', 'upsert' or 'overwrite'
orders.write(orders.read(), { incremental });
// Error: missingRows cannot go with incremental
orders.write(orders.read(), { mode: 'upsert', key: 'id', missingRows: 'delete', incremental });
// Error: deletes: 'apply' needs the mode 'upsert'
orders.write(orders.read(), { mode: 'append', incremental: { name: 'orders', deletes: 'apply' } });
const applying = { name: 'orders', deletes: 'apply' } as const;
// Error: latestBy cannot go with deletes: 'apply'
orders.write(orders.read(), { mode: 'upsert', key: 'id', latestBy: 'total', incremental: applying });
// Error: 'incremental' does not exist
orders.writer({ mode: 'append', incremental });

// Wrong rows.
// Error: Types of property 'total' are incompatible.
orders.write([{ id: 1, total: 'x' }]);
// Error: Types of property 'total' are incompatible.
orders.write(wrong);
// Error: Types of property 'total' are incompatible.
orders.write([wrong]);
// Error: Types of property 'total' are incompatible.
orders.write(stream);
// Error: Types of property 'total' are incompatible.
orders.write(frame);
// Error: Types of property 'total' are incompatible.
orders.write([{ total: 'x' }], { mode: 'upsert', key: 'id' });
// Error: Types of property 'total' are incompatible.
orders.writeTask(ticket, 0, wrong);
// Error: Types of property 'total' are incompatible.
orders.writer().write(wrong);
// Error: Types of property 'total' are incompatible.
orders.sink().write(wrong);
// Error: Property 'total' is missing
orders.write([{ id: 1 }], { mode: 'append', onProgress: ({ rows }) => rows });
// Error: Property 'total' is missing
orders.write([{ id: 1 }], { mode });
// Error: 'totl' does not exist
orders.write([{ id: 1, totl: 1 }], { mode: 'upsert', key: 'id' });
// Error: 'dryRn' does not exist
orders.write(rows, { mode: 'append', dryRn: true });
// Error: 'contry' does not exist
orders.write(rows, { replaceWhere: { id: 1, contry: 'NO' } });

// Wrong updates.
// Error: 'contry' does not exist
orders.update({ contry: 'NO' }, { total: 0 });
// Error: 'totl' does not exist
orders.update({}, { id: 1, totl: 0 });
// Error: Type 'string' is not assignable
orders.update({}, { total: 'x' });
// Error: Property 'totl' does not exist
orders.update({}, (row) => ({ total: row.totl }));
// Error: Types of property 'total' are incompatible.
orders.update({}, (row) => ({ total: `${row.total}` }));
// Error: Types of property 'totl' are incompatible.
orders.update({}, (row) => ({ id: 1, totl: row.total }));
// Error: Operator '*' cannot be applied
orders.update({}, (row) => ({ total: row.total * 2 }), { bigint: true });
// Error: 'dryRn' does not exist
orders.update({}, { total: 0 }, { dryRn: true });

// Options that cannot go together.
// Error: The mode 'upsert' needs key
orders.write(rows, { mode: 'upsert' });
// Error: key needs the mode 'upsert'
orders.write(rows, { key: 'id', onProgress: ({ rows }) => rows });
// Error: latestBy needs the mode 'upsert'
orders.write(rows, { mode: 'append', latestBy: 'total' });
// Error: deleteWhen needs the mode 'upsert'
orders.write(rows, { mode: 'append', deleteWhen: { op: 'd' } });
// Error: within needs the mode 'upsert'
orders.write(rows, { mode: 'append', within: { id: 1 } });
// Error: missingColumns needs the mode 'upsert'
orders.write(rows, { mode: 'append', missingColumns: 'keep' });
// Error: latestBy cannot go with existingRows
orders.write(rows, { mode: 'upsert', key: 'id', existingRows: 'skip', latestBy: 'total' });
// Error: deleteWhen cannot go with existingRows
orders.write(rows, { mode: 'upsert', key: 'id', existingRows: 'skip', deleteWhen: { op: 'd' } });
// Error: missingRows cannot go with existingRows
orders.write(rows, { mode: 'upsert', key: 'id', existingRows: 'skip', missingRows: 'delete' });
// Error: latestBy cannot go with missingRows
orders.write(rows, { mode: 'upsert', key: 'id', missingRows: 'delete', latestBy: 'total' });
// Error: deadLetter cannot go with missingRows
orders.write(rows, { mode: 'upsert', key: 'id', missingRows: 'delete', deadLetter });
// Error: offsets cannot go with missingRows
orders.write(rows, { mode: 'upsert', key: 'id', missingRows: 'delete', offsets });
// Error: newFilesOnly cannot go with missingRows
orders.write(rows, { mode: 'upsert', key: 'id', missingRows: 'delete', newFilesOnly: true });
// Error: replaceWhere takes the place of mode
orders.write(rows, { mode: 'overwrite', replaceWhere: { id: 1 } });
// Error: offsets needs the mode 'append' or 'upsert'
orders.write(rows, { mode: 'overwrite', offsets: { stream: 's', of: (row) => row.id } });
// Error: offsets needs the mode 'append' or 'upsert'
orders.write(rows, { offsets });
// Error: ifUnchangedSince is for a job that replaces or changes rows
orders.write(rows, { mode: 'append', ifUnchangedSince: 1 });
// Error: A job that replaces data needs deadLetter.maxRows
orders.write(rows, { mode: 'overwritePartitions', deadLetter });
// Error: A job that replaces data needs deadLetter.maxRows
orders.write(rows, { replaceWhere: { id: 1 }, deadLetter });
// Error: newFilesOnly needs the mode 'append' or 'upsert'
orders.write(rows, { newFilesOnly: true });
// Error: changedFiles needs newFilesOnly
orders.write(rows, { mode: 'append', changedFiles: 'skip' });
// Error: changedFiles: 'reload' needs the mode 'upsert'
orders.write(rows, { mode: 'append', newFilesOnly: true, changedFiles: 'reload' });
// Error: The mode 'upsert' needs key
dataset('untyped').write(rows, { mode: 'upsert' });
// Error: The mode 'upsert' needs key
orders.writer({ mode: 'upsert' });
// Error: offsets needs the mode 'append' or 'upsert'
orders.writer({ mode: 'overwrite', offsets });
// Error: The mode 'upsert' needs key
orders.sink({ mode: 'upsert' });
// Error: key needs the mode 'upsert'
orders.sink({ key: 'id' });
// Error: A job that many machines write cannot upsert
orders.beginJob({ tasks: 1, mode: 'upsert' });
// Error: replaceWhere takes the place of mode
orders.beginJob({ tasks: 1, mode: 'append', replaceWhere: { id: 1 } });
// Error: A job that many machines write cannot upsert
jobFlow(orders, { queueName: 'orders', tasks: [1], mode: 'upsert' });
// Error: The mode 'upsert' needs key
eventHubTrigger(orders, { ...hub, mode: 'upsert' });
// Error: key needs the mode 'upsert'
eventHubTrigger(orders, { ...hub, key: 'id' });

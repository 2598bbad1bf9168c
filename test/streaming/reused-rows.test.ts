import { finished, pipeline } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset } from '../../src/index.ts';
import { duckdb } from '../support/duckdb.ts';
import { tempFolder } from '../support/temp.ts';

const COUNT = 100;
const IDS = Array.from({ length: COUNT }, (_, id) => id);
const APPEND = { mode: 'append' };
const offsets = { stream: 's', of: (row) => row.id };

/** Gives a function that fills one row, and every object inside it, with an id. */
function oneRow() {
  const row = { id: 0, bytes: Buffer.alloc(1), at: new Date(0), deep: { list: [0] }, map: new Map() };
  return (id) => {
    row.id = id;
    row.bytes[0] = id;
    row.at.setTime(id + 1);
    row.deep.list[0] = id;
    row.map.set('k', id);
    return row;
  };
}

function* reusing(shape = (row) => row) {
  const fill = oneRow();
  for (const id of IDS) yield shape(fill(id));
}

async function expectEveryId({ url }) {
  const values = `id, ('0x' || hex(bytes))::INT, epoch_ms("at") - 1, deep.list[1], "map"['k']`;
  const found = await duckdb(`SELECT [${values}]::INT[] AS ids FROM '${url}/*.parquet' ORDER BY id`);
  expect(found).toEqual(IDS.map((id) => ({ ids: [id, id, id, id, id] })));
}

function writeAll(sink, rows) {
  for (const row of rows) sink.write(row);
  return finished(sink.end());
}

function writeUnawaited(writer, rows) {
  const writes = Array.from(rows, (row) => writer.write(row));
  return Promise.all([...writes, writer.commit()]);
}

const ids = () => createDataFrame(IDS.map((id) => ({ id })));

describe.each([
  ['no offsets', APPEND],
  ['offsets', { ...APPEND, offsets }],
])('one row object, with %s, is right through', (_, options) => {
  test.each(
    Object.entries({
      write: (data) => data.write(reusing(), options),
      'a sink': (data) => writeAll(data.sink(options), reusing()),
      'a sink that commits often': (data) =>
        writeAll(data.sink({ ...options, commitEvery: { rows: 30 } }), reusing()),
      pipeline: (data) => pipeline(reusing(), data.sink(options)),
      'arrays to a sink': (data) =>
        pipeline(
          reusing((row) => [row]),
          data.sink(options),
        ),
      'a corked sink, and its end': (data) => {
        const fill = oneRow();
        const sink = data.sink(options);
        sink.cork();
        for (const id of IDS.slice(0, -1)) sink.write(fill(id));
        sink.end(fill(COUNT - 1));
        fill(0);
        return finished(sink);
      },
      'a writer': async (data) => {
        const writer = data.writer(options);
        for (const row of reusing()) await writer.write(row);
        await writer.commit();
      },
      'a writer that is not awaited': (data) => writeUnawaited(data.writer(options), reusing()),
      'arrays to a writer that is not awaited': (data) =>
        writeUnawaited(
          data.writer(options),
          reusing((row) => [row]),
        ),
      map: (data, fill = oneRow()) =>
        data.write(
          ids().map(({ id }) => fill(id)),
          options,
        ),
      'a map that is async for some rows': (data, fill = oneRow()) =>
        data.write(
          ids().map(({ id }) => (id % 7 === 3 ? Promise.resolve(id).then(fill) : fill(id))),
          options,
        ),
      filter: (data) =>
        data.write(
          createDataFrame(reusing()).filter(() => true),
          options,
        ),
      tuples: (data, tuple = []) => {
        const tuples = reusing((row) => Object.assign(tuple, Object.values(row)));
        return data.write(createDataFrame(tuples, ['id', 'bytes', 'at', 'deep', 'map']), options);
      },
    }),
  )('%s', async (_, write) => {
    const data = dataset(tempFolder());
    await write(data);
    await expectEveryId(data);
  });
});

test('one row object is right through a task of a shared job', async () => {
  const schema = {
    id: 'long',
    bytes: 'binary',
    at: 'timestamp',
    deep: 'struct<list:array<long>>',
    map: 'map<string,long>',
  };
  const data = dataset(tempFolder(), { schema });
  const ticket = await data.beginJob({ tasks: 1 });
  await data.commitJob(ticket, [await data.writeTask(ticket, 0, reusing())]);
  await expectEveryId(data);
});

test.each([
  ['itself', (rows) => rows],
  ['a list of batches', (rows) => [rows]],
  ['a frame', (rows) => createDataFrame(rows).filter(() => true)],
  ['a frame in slices', (rows) => createDataFrame(rows, { parallelism: 4 }), 4],
])('an array may be emptied as soon as write has it as %s', async (_, sourceOf, files = 1) => {
  const data = dataset(tempFolder());
  const rows = IDS.map((id) => ({ id }));
  const written = data.write(sourceOf(rows));
  rows.length = 0;

  expect((await written).files).toHaveLength(files);
  expect(await duckdb(`SELECT id::INT AS id FROM '${data.url}/*.parquet' ORDER BY id`)).toEqual(
    IDS.map((id) => ({ id })),
  );
});

test('map may return one object for more rows than decide the types', async () => {
  const many = Array.from({ length: 15_000 }, (_, id) => ({ id }));
  const result = {};
  const mapped = createDataFrame(many).map((row) => Object.assign(result, row));
  expect(await mapped.collect()).toEqual(many);
});

test('a stream of bytes may fill one Buffer again', async () => {
  async function* chunks() {
    const buffer = Buffer.alloc(3);
    for (const line of ['id', ...IDS.slice(10)]) yield buffer.fill(`${line}\n`);
  }
  const rows = await createDataFrame(chunks(), { format: 'csv' }).collect();
  expect(rows.map(({ id }) => id)).toEqual(IDS.slice(10));
});

describe.each([
  ['a sink', (data, rows, options) => writeAll(data.sink(options), rows)],
  ['a writer', (data, rows, options) => writeUnawaited(data.writer({ ...APPEND, ...options }), rows)],
])('%s', (_, push) => {
  test('reads the getters and the offset of one instance as they were', async () => {
    class Message {
      #id = 0;
      moveTo(id) {
        this.#id = id;
        return this;
      }
      offset() {
        return this.#id;
      }
      get id() {
        return this.#id;
      }
      get notAColumn() {
        throw new Error('Not loaded');
      }
    }
    function* messages(message = new Message()) {
      for (const id of IDS.slice(1)) yield message.moveTo(id);
    }

    const data = dataset(tempFolder());
    await data.write([{ id: 0 }]);
    await push(data, messages(), { offsets: { stream: 's', of: (message) => message.offset() } });
    expect(await duckdb(`SELECT id::INT AS id FROM '${data.url}/*.parquet' ORDER BY id`)).toEqual(
      IDS.map((id) => ({ id })),
    );
    expect(await data.offsets()).toEqual({ s: COUNT - 1 });
  });

  test('keeps each dead letter as it was', async () => {
    class Money {
      cents = 0;
      toJSON() {
        return `${this.cents} cents`;
      }
    }
    function* rows(row = { price: new Money() }) {
      for (row.price.cents of [1, 2, 3]) yield row;
    }

    const to = dataset(tempFolder());
    await push(dataset(tempFolder(), { schema: { price: 'long' } }), rows(), { deadLetter: { to } });
    const letters = await to.read().collect();
    expect(letters.map(({ record }) => record)).toEqual([1, 2, 3].map((n) => `{"price":"${n} cents"}`));
  });

  test('refuses a row that holds itself many times', async () => {
    const row = { children: [] };
    row.children = IDS.map(() => ({ parent: row }));
    await expect(push(dataset(tempFolder()), [row])).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  });

  test('fails with the error of offsets.of, though the object has changed since', async () => {
    const error = new Error('No offset');
    const of = ({ id }) => {
      if (id === 5) throw error;
      return id;
    };
    const data = dataset(tempFolder());
    await expect(push(data, reusing(), { offsets: { stream: 's', of } })).rejects.toBe(error);
  });
});

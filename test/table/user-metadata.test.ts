import { pipeline } from 'node:stream/promises';
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { onDisk } from '../support/protocols.ts';
import { expectFailure } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';
import { last } from './delta/writing-support.ts';

const notesOf = async (data) => (await data.history()).map(({ userMetadata }) => userMetadata).reverse();

test.each(onDisk)('on $name, history shows the userMetadata of each kind of job', async (place) => {
  const data = await place.fresh({ schema: { id: 'int', v: 'int' } });
  const append = (id, more) => data.write([{ id, v: 0 }], { mode: 'append', ...more });
  const jobs = {
    'run "7"\n€': (note) => append(1, note),
    upsert: (note) => data.write([{ id: 2, v: 0 }], { mode: 'upsert', key: 'id', ...note }),
    update: (note) => data.update({ id: 1 }, { v: 1 }, note),
    compact: (note) => data.compact(note),
    sink: (note) => pipeline([{ id: 3, v: 0 }], data.sink(note)),
    maintain: (note) => data.maintain(note),
    delete: (note) => data.delete({ id: 1 }, note),
    async 'many machines'(note) {
      const ticket = JSON.parse(JSON.stringify(await data.beginJob({ tasks: 1, mode: 'append', ...note })));
      await data.commitJob(ticket, [await data.writeTask(ticket, 0, [{ id: 4, v: 0 }])]);
    },
    alter: (note) => data.alter({ add: { w: 'int' } }, note),
  };

  for (const [userMetadata, job] of Object.entries(jobs)) await job({ userMetadata });
  await append(5);
  expect(await notesOf(data)).toEqual([...Object.keys(jobs), undefined]);
  await expectFailure(
    append(6, { userMetadata: 'x'.repeat(4001) }),
    'INVALID_OPTION',
    'userMetadata',
    '4,000',
  );
});

test('a conversion and a restore store it too, where Spark looks for it', async () => {
  const data = dataset(`${tempFolder()}/t`);
  await data.write([{ id: 1 }]);
  await data.convertToDelta({ userMetadata: 'convert' });
  await data.delete({ id: 1 });
  await data.restore(0, { userMetadata: 'restore' });

  expect(await notesOf(data)).toEqual(['convert', undefined, 'restore']);
  expect(last(data, 'commitInfo')).toMatchObject([{ userMetadata: 'restore' }]);
});

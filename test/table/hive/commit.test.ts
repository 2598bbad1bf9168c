import { describe, expect, test } from 'vitest';
import {
  APPEND,
  following,
  gate,
  OVERWRITE,
  record,
  request,
  rows,
  scripted,
} from '../../simulation/script.ts';
import { isData } from '../../simulation/store.ts';
import { DAY, HOUR, MINUTE } from '../../simulation/world.ts';

const anyRequest = () => true;

describe('publishing', () => {
  test(
    'takes its steps in order',
    scripted(async ({ machine, healthy }) => {
      await healthy.write('a/1');
      const writer = machine();
      await writer.write('a/2', { ...OVERWRITE, idempotencyKey: 'x' });

      const steps = [
        request('stage'),
        record('publishing'),
        request('put', '_plan'),
        request('remove', '_SUCCESS'),
        request('publish'),
        record('committed'),
        request('remove', 'k=a/part'),
        request('put', '/keys/'),
        request('put', '_SUCCESS'),
        record('idle'),
        request('remove', '_plan'),
      ].map((step) => writer.requests.findIndex(step));
      expect(steps).not.toContain(-1);
      expect(steps).toEqual(steps.toSorted((a, b) => a - b));
    }),
  );

  test.each([request('put', '_plan'), request('remove', '_SUCCESS')])(
    'renames nothing before step %#',
    (step) =>
      scripted(async ({ machine, healthy, folder, world }) => {
        await healthy.write('a/1');
        const writer = machine();
        writer.hold(step);
        writer.write('b/2');
        await world.sleep(MINUTE);
        expect(folder()).toBe('a/1');
      })(),
  );

  test(
    'follows a plan that is stored already',
    scripted(async ({ machine, healthy, store, folder }) => {
      await healthy.write('a/1 b/2');
      const writer = machine();
      const { reached, release } = writer.hold(request('put', '_plan'));
      const writing = writer.write('c/3', OVERWRITE);
      await reached;

      const { path, text } = writer.requests.find(request('put', '_plan'));
      const plan = JSON.parse(text);
      store.put(path, JSON.stringify({ ...plan, removes: plan.removes.slice(1) }));
      release();
      await writing;
      expect(folder()).toBe('a/1 c/3');
    }),
  );

  test(
    'checks the mode again when its turn comes',
    scripted(async ({ machine, healthy, folder, jobFiles }) => {
      const [strict, lenient] = [machine(), machine()];
      const holds = [strict, lenient].map((writer) => writer.hold(record('publishing')));
      const writing = [strict.write('a/1', {}), lenient.write('a/2', { mode: 'ignore' })];
      for (const { reached } of holds) await reached;

      await healthy.write('a/3');
      for (const { release } of holds) release();
      await expect(writing[0]).rejects.toMatchObject({ code: 'ALREADY_EXISTS' });
      expect(await writing[1]).toMatchObject({ status: 'skipped' });
      expect([folder(), jobFiles()]).toEqual(['a/3', []]);
    }),
  );

  test(
    'checks the layout again when its turn comes',
    scripted(async ({ machine, healthy, jobFiles }) => {
      const writer = machine();
      const { reached, release } = writer.hold(record('publishing'));
      const writing = writer.write('a/1', APPEND, { partitionBy: 'id' });
      await reached;

      await healthy.write('a/2');
      release();
      await expect(writing).rejects.toMatchObject({ name: 'LakesinkError' });
      expect([await healthy.ids(), jobFiles()]).toEqual(['a/2', []]);
    }),
  );

  test(
    'lists only the branches that it replaces, and none for an append',
    scripted(async ({ machine, healthy }) => {
      await healthy.write('a/1 b/2 c/3');
      const listed = ({ requests }) =>
        requests.filter(request('list')).flatMap(({ path }) => (isData(path) ? path : []));

      const [appender, replacer] = [machine(), machine()];
      await appender.write('b/4');
      await replacer.write('b/5', { mode: 'overwritePartitions' });
      expect(listed(appender)).toEqual([]);
      expect(listed(replacer)).toEqual(['lake', 'lake/k=b']);
    }),
  );
});

describe('a job that fails while publishing', () => {
  test(
    'is rolled back, once every rename has ended',
    scripted(async ({ machine, healthy, folder, store, jobFiles }) => {
      await healthy.write('a/1');
      const writer = machine();
      writer.on(request('publish', 'k=b'), { fail: 'before' });
      writer.on(request('publish', 'k=c'), { before: 5000 });

      await expect(writer.write('b/2 c/3 d/4', OVERWRITE)).rejects.toMatchObject({ code: 'STORAGE' });
      expect([folder(), store.isMarked, jobFiles()]).toEqual(['a/1', true, ['_plan']]);
      expect(store.head.pending).toBeUndefined();
      expect(await healthy.dataset().history()).toMatchObject([
        { outcome: 'aborted' },
        { outcome: 'committed' },
      ]);
    }),
  );

  test(
    'writes no _SUCCESS where there was none',
    scripted(async ({ machine, store }) => {
      const writer = machine();
      writer.on(request('publish'), { fail: 'after' });
      await expect(writer.write('a/1')).rejects.toMatchObject({ code: 'STORAGE' });
      expect(store.isMarked).toBe(false);
    }),
  );

  test(
    'rejects with the reason for its cancel, and publishes no further slice',
    scripted(async ({ machine, healthy, folder }) => {
      await healthy.write('a/1');
      const writer = machine();
      const controller = new AbortController();
      writer.on(request('publish'), {}).then(() => controller.abort('enough'));

      const many = Array.from({ length: 500 }, (_, id) => `p${id}/${id}`).join(' ');
      await expect(writer.write(many, { ...OVERWRITE, signal: controller.signal })).rejects.toBe('enough');
      expect(writer.requests.filter(request('publish')).length).toBeLessThan(500);
      expect(folder()).toBe('a/1');
    }),
  );

  test(
    'has a rename that lands late hidden, and deleted by a write an hour on',
    scripted(
      async ({ machine, healthy, folder, world }) => {
        const writer = machine();
        const late = gate();
        writer.on(request('publish'), { fail: 'before', landsAfter: late.promise });
        await expect(writer.write('a/1')).rejects.toMatchObject({ code: 'STORAGE' });

        await healthy.write('b/2');
        late.release();
        await world.sleep(10);
        expect([folder(), await healthy.ids()]).toEqual(['a/1 b/2', 'b/2']);

        await world.sleep(HOUR);
        await healthy.write('c/3');
        expect(folder()).toBe('b/2 c/3');
      },
      { kind: 'blob' },
    ),
  );

  test(
    'has a rename that lands days and many jobs later hidden, and deleted by a write two weeks on',
    scripted(
      async ({ machine, healthy, folder, world, jobFiles, store, appendMany }) => {
        const writer = machine();
        const late = gate();
        writer.on(request('publish'), { fail: 'before', landsAfter: late.promise });
        await expect(writer.write('a/1')).rejects.toMatchObject({ code: 'STORAGE' });

        await world.sleep(13 * DAY);
        await appendMany(101);
        late.release();
        await world.sleep(10);
        expect(folder()).toContain('a/1');
        expect(await healthy.ids()).not.toContain('a/1');

        await world.sleep(DAY);
        await healthy.write('c/3');
        expect([folder().includes('a/1'), jobFiles(), store.head.aborted]).toEqual([false, [], []]);
      },
      { kind: 'blob' },
    ),
  );
});

describe('past the commit point', () => {
  test(
    'a cancel changes nothing',
    scripted(async ({ machine, folder, store }) => {
      const writer = machine();
      const controller = new AbortController();
      writer.on(record('committed'), {}).then(() => controller.abort());
      expect(await writer.write('a/1', { signal: controller.signal })).toMatchObject({ status: 'committed' });
      expect([folder(), store.isMarked]).toEqual(['a/1', true]);
    }),
  );

  test(
    'a failure is retried',
    scripted(async ({ machine, store }) => {
      const writer = machine();
      writer.on(request('put', '_SUCCESS'), { fail: 'before' }, 2);
      expect(await writer.write('a/1')).toMatchObject({ status: 'committed', warnings: [] });
      expect(store.isMarked).toBe(true);
    }),
  );

  test(
    'a file that cannot be deleted gives a warning, and stops later writers by name',
    scripted(async ({ machine, healthy, folder, store }) => {
      const { files } = await healthy.write('a/1');
      const [writer, next] = [machine(), machine()];
      for (const denied of [writer, next]) denied.always(request('remove', 'k=a/'), { fail: 'before' });

      const { status, warnings } = await writer.write('b/2', OVERWRITE);
      expect([status, warnings]).toEqual(['committed', [expect.stringContaining('needs repair')]]);
      expect([await healthy.ids(), store.isMarked]).toEqual(['b/2', false]);
      await expect(next.write('c/3')).rejects.toThrow(files[0].path);

      await healthy.dataset().repair();
      expect([folder(), store.isMarked]).toEqual(['b/2', true]);
    }),
  );

  test.each([
    ['before', 'a/1'],
    ['after', 'b/2'],
  ])('an outage %s it is COMMIT_UNKNOWN, and the writer deletes nothing', (when, version) =>
    scripted(async ({ machine, healthy, folder }) => {
      await healthy.write('a/1');
      const writer = machine();
      writer.on(record('committed'), { fail: when }).then(() => {
        writer.always(({ path }) => path.includes('journal'), { fail: 'before' });
      });

      await expect(writer.write('b/2', OVERWRITE)).rejects.toMatchObject({ code: 'COMMIT_UNKNOWN' });
      expect([folder(), await healthy.ids()]).toEqual(['a/1 b/2', version]);
      await healthy.dataset().repair();
      expect(folder()).toBe(version);
    })(),
  );

  test(
    'a writer that the journal has forgotten says COMMIT_UNKNOWN',
    scripted(async ({ machine, healthy, appendMany }) => {
      const writer = machine();
      const { reached, release } = writer.hold(record('committed'), 'after');
      const writing = writer.write('a/1');
      await reached;
      await appendMany(101);
      release();

      await expect(writing).rejects.toMatchObject({ code: 'COMMIT_UNKNOWN' });
      expect(await healthy.ids({ where: { k: 'a' } })).toBe('a/1');
    }),
  );

  test(
    'an outage before step 4 is a plain failure',
    scripted(async ({ machine, healthy }) => {
      await healthy.write('a/1');
      const writer = machine();
      writer.always(following(request('put', '_plan'), anyRequest), { fail: 'before' });
      await expect(writer.write('b/2')).rejects.toMatchObject({ code: 'STORAGE' });
      expect(await healthy.ids()).toBe('a/1');
    }),
  );
});

describe('keys and offsets', () => {
  const keyed = { ...APPEND, idempotencyKey: 'x' };
  const streamed = { ...APPEND, offsets: { stream: '__proto__', of: ({ id }) => Number(id) } };

  test(
    'two jobs with one key commit once',
    scripted(async ({ machine, folder, jobFiles }) => {
      const results = await Promise.all([machine().write('a/1', keyed), machine().write('a/1', keyed)]);
      expect(results.map(({ status }) => status).sort()).toEqual(['committed', 'skipped']);
      expect([folder(), jobFiles()]).toEqual(['a/1', []]);
    }),
  );

  test(
    'an overwrite keeps both',
    scripted(async ({ healthy, folder }) => {
      await healthy.write('a/1', keyed);
      await healthy.write('a/2', streamed);
      await healthy.write('b/9', OVERWRITE);

      expect(await healthy.write('a/1', keyed)).toMatchObject({ status: 'skipped' });
      expect(await healthy.write('a/2 a/3', streamed)).toMatchObject({ rows: 1, duplicates: 1 });
      expect(folder()).toBe('a/3 b/9');
    }),
  );

  test(
    'those of a job that was rolled back count for nothing',
    scripted(async ({ healthy, killedWrite, folder }) => {
      await killedWrite(record('committed'), 'a/1', { ...keyed, ...streamed });
      expect(await healthy.write('a/1', { ...keyed, ...streamed })).toMatchObject({
        status: 'committed',
        rows: 1,
      });
      expect(folder()).toBe('a/1');
    }),
  );

  test(
    'a dead job that moved an offset is finished before any row is dropped on its word',
    scripted(async ({ healthy, killedWrite, store }) => {
      await killedWrite(request('put', '_SUCCESS'), 'a/1', streamed);
      function* redelivered() {
        expect(store.isMarked).toBe(true);
        yield* rows('a/1');
      }
      expect(await healthy.dataset().write(redelivered(), streamed)).toMatchObject({ duplicates: 1 });
    }),
  );

  test(
    'a rival that moves the offset first makes a one-shot source fail, and an array filter again',
    scripted(async ({ machine, healthy, folder }) => {
      const [oneShot, array] = [machine(), machine()];
      const holds = [oneShot, array].map((writer) => writer.hold(record('publishing')));
      const failing = oneShot.dataset().write(rows('a/1 a/2').values(), streamed);
      const writing = array.write('a/2 a/3', streamed);
      for (const { reached } of holds) await reached;

      await healthy.write('a/1 a/2', streamed);
      for (const { release } of holds) release();
      await expect(failing).rejects.toMatchObject({ code: 'CONFLICT', retryable: true });
      expect(await writing).toMatchObject({ rows: 1, duplicates: 1 });
      expect(folder()).toBe('a/1 a/2 a/3');
    }),
  );

  test(
    'the stream after the 10,000th is refused',
    scripted(async ({ healthy, store }) => {
      await healthy.write('a/1');
      const offsets = Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`s${n}`, '0']));
      store.put(
        store.paths((path) => path.endsWith('.state')).at(-1),
        JSON.stringify({ ...store.head, offsets }),
      );

      await expect(healthy.write('a/2', streamed)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
      expect(await healthy.write('a/2', { ...APPEND, offsets: { stream: 's7', of: () => 1 } })).toMatchObject(
        { rows: 1 },
      );
    }),
  );
});

describe('a job that read this dataset', () => {
  test.each([false, true])('may not overwrite a later commit (no journal at first: %s)', (isForeign) =>
    scripted(async ({ machine, healthy, folder, store }) => {
      await healthy.write('a/1');
      if (isForeign) for (const path of store.paths((path) => path.includes('_lakesink'))) store.remove(path);

      const writer = machine();
      const { reached, release } = writer.hold(request('stage'));
      const writing = writer.dataset().write(machine().dataset().read(), OVERWRITE);
      await reached;
      await healthy.write('b/2');
      release();

      await expect(writing).rejects.toMatchObject({ code: 'CONFLICT' });
      expect(folder()).toBe('a/1 b/2');
    })(),
  );

  test(
    'is told apart from one that restores a backup of it',
    scripted(async ({ healthy, store }) => {
      await healthy.write('a/1');
      for (const [path, text] of [...store.files]) store.put(path.replace('lake', 'backup'), text);
      await healthy.write('b/2');

      await healthy.dataset().write(healthy.dataset({}, 'backup').read(), OVERWRITE);
      expect(await healthy.ids()).toBe('a/1');
    }),
  );

  test.each([
    ['an append', APPEND, 'a/1 a/2 a/3', 2],
    ['an overwrite', OVERWRITE, 'a/3', 1],
  ])('to compact it, is safe beside %s', (_, options, version, files) =>
    scripted(async ({ machine, healthy, folder, store }) => {
      await healthy.write('a/1 a/2', { maxRecordsPerFile: 1 });
      const compactor = machine();
      const { reached, release } = compactor.hold(record('publishing'));
      const compacting = compactor.dataset().compact();
      await reached;
      await healthy.write('a/3', options);
      release();

      expect((await compacting).status).toBe(options === APPEND ? 'committed' : 'skipped');
      expect([folder(), store.paths(isData).length]).toEqual([version, files]);
    })(),
  );
});

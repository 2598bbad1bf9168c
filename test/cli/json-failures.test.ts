import { expect, test } from 'vitest';
import { cli } from '../support/cli.ts';
import { tempFolder } from '../support/temp.ts';

async function failure(args, options) {
  const { status, stdout, stderr } = await cli([...args, '--json'], options);
  return { status, stdout, stderr, error: JSON.parse(stderr.trimEnd().split('\n').at(-1)) };
}

test.each([['read'], ['history'], ['delete', '--where', 'id=1']])(
  '%s reports a failure as one object on stderr',
  async (command, ...flags) => {
    const { status, stdout, stderr } = await failure([command, `${tempFolder()}/a\x1b[2J\x9bb`, ...flags]);
    expect([status, stdout]).toEqual([1, '']);
    expect(stderr.trimEnd()).not.toMatch(/\p{Cc}/u);
    expect(JSON.parse(stderr)).toMatchObject({
      code: 'NOT_FOUND',
      message: expect.stringContaining('a\x1b[2J\x9bb'),
      retryable: false,
      details: {},
    });
  },
);

test('a bad row has its details', async () => {
  const args = ['write', '-', `${tempFolder()}/out`, '--schema', 'id:int'];
  const { error } = await failure(args, { input: 'id\n1\nx\n' });
  expect(error.details).toMatchObject({ column: 'id', position: 3 });
});

test('a write that lands no row prints its result on stdout, and its failure last on stderr', async () => {
  const folder = tempFolder();
  const args = ['write', '-', `${folder}/out`, '--schema', 'id:int', '--dead-letter', `${folder}/dead`];
  const { status, stdout, error } = await failure(args, { input: 'id\nx\n' });
  expect([status, JSON.parse(stdout).rejected, error.code]).toEqual([1, 1, 'INVALID_DATA']);
});

test.each([
  [['history'], 'missing required argument'],
  [['ls', 'out', '--password=hunter2'], "unknown option '--password="],
  [['restore', 'out', 'abfss://c@a.example/t?sig=hunter2'], 'is invalid'],
  [['s3://me:hunter2@bucket/t'], 'unknown command'],
])('the wrong call %j is JSON with no secret', async (args, message) => {
  const { status, stdout, stderr, error } = await failure(args);
  expect([status, stdout]).toEqual([2, '']);
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(message) });
  expect(stderr).not.toContain('hunter2');
});

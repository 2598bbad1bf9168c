import { describe, expect, test } from 'vitest';
import { newSource, until } from '../connectors/postgres/support.ts';
import { cli, startCli } from '../support/cli.ts';
import { judgeDelta } from '../support/delta-judge.ts';
import { isMissing } from '../support/emulators.ts';
import { newDatabase } from '../support/postgres.ts';

const TABLE = `CREATE TABLE t (id int PRIMARY KEY, due date, secret text);
  INSERT INTO t VALUES (1, 'infinity', 'hush'), (2, NULL, 'hush'); ANALYZE t`;

describe.skipIf(isMissing('postgres'))('lakesink replicate', () => {
  test('shows the first copy and then the lag, stops at a signal, and drops its slot', async () => {
    // An error lists the database's replications, so other tests must have none there.
    const db = await newSource(TABLE, ['t'], 'UTC', await newDatabase());
    const args = ['replicate', db.options.to, '--name', db.name, '--tables', 't'];
    const flags = ['--columns', 't.id,t.due', '--schema', 't.due:string'];
    const first = await cli([...args, ...flags, '--once'], { env: db.env });
    expect(first).toMatchObject({ status: 0, stdout: '' });
    expect(first.stderr).toMatch(
      /^\w+\.t: copying, 2 rows\n\w+\.t: copied 2 rows\. Lag: \d+m?s, .* of WAL\.\nCaught up: 1 table\.\n$/m,
    );
    expect(first.stderr.match(/copying/g)).toHaveLength(1);

    await db.sql('DELETE FROM t WHERE id = 2');
    const { child, done } = startCli([...args, ...flags, '--commit-every', '20ms', '--json'], {
      env: db.env,
    });
    // A position may be committed first, since other tests write to the same WAL.
    let printed = '';
    child.stdout.on('data', (chunk) => {
      printed += chunk;
    });
    await until(() => printed.includes('"changes"'));
    child.kill('SIGTERM');
    const { status, stdout } = await done;
    expect(status).toBe(0);
    const commits = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(commits.filter(({ kind }) => kind !== 'position')).toMatchObject([
      { kind: 'changes', deleted: 1, lag: { ms: expect.any(Number) } },
    ]);
    expect(await judgeDelta(db.folderOf())).toEqual([{ id: 1, due: 'infinity' }]);

    const { hostname, port, username, password, pathname } = new URL(db.env.DATABASE_URL);
    const env = {
      DATABASE_URL: '',
      PGHOST: hostname,
      PGPORT: port,
      PGUSER: username,
      PGPASSWORD: password,
      PGDATABASE: pathname.slice(1),
    };
    expect(await cli(['replicate', '--name', 'mistyped', '--drop-slot'], { env })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(`It has '${db.name}'.`),
    });
    expect(await cli(['replicate', '--name', db.name, '--drop-slot'], { env })).toMatchObject({ status: 0 });
    expect(await db.slot()).toBeUndefined();

    const gone = await cli([...args, ...flags, '--once'], { env: db.env });
    expect(gone).toMatchObject({ status: 1, stderr: expect.stringMatching(/is gone.*see --resync\./s) });
  });

  test('refuses a column of no listed table', async () => {
    const db = await newSource(TABLE);
    const args = ['replicate', db.options.to, '--name', db.name, '--tables', 't', '--columns', 'T.id'];
    expect(await cli(args, { env: db.env })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("'T.id' must be"),
    });
  });
});

// Follows the guides as a reader would. A `js` block is saved under the name in its first line, each `sh` block is
// run, and a `text` block that follows one is what it must print.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { isMissing } from '../support/emulators.ts';
import { blocksIn, GUIDES, newProject } from '../support/guides.ts';
import { newDatabase } from '../support/postgres.ts';

const runnable = GUIDES.filter((guide) => blocksIn(guide).some(({ language }) => language === 'sh'));

test.for(runnable)('%s prints what it says', async (guide, { skip }) => {
  const blocks = blocksIn(guide);
  const needsDatabase = blocks.some(({ code }) => code.includes('DATABASE_URL'));
  if (needsDatabase && isMissing('postgres')) skip();
  const env = {
    ...process.env,
    npm_config_offline: 'true',
    ...(needsDatabase && { DATABASE_URL: await newDatabase() }),
  };
  const cwd = newProject();

  for (const [index, { language, code }] of blocks.entries()) {
    if (language !== 'sh') continue;
    const script = code.replace(/^npm install .*\n/gm, '');
    const { stdout } = await promisify(execFile)('sh', ['-ec', script], { cwd, env });
    if (blocks[index + 1]?.language === 'text') expect(stdout).toBe(blocks[index + 1].code);
  }
});

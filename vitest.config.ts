import { existsSync, readdirSync, readFileSync, statfsSync } from 'node:fs';
import { availableParallelism, devNull } from 'node:os';
import { defineConfig } from 'vitest/config';
import { isFullRun } from './test/support/full-run.ts';

export const common = {
  globalSetup: 'test/support/global-setup.ts',
  // Many tests wait for a server or for a pause between attempts, so one worker for each core leaves cores idle.
  maxWorkers: availableParallelism() + 1,
  testTimeout: 120_000,
  hookTimeout: 120_000,
  env: {
    // With no region or credentials, the AWS SDK would look for an EC2 metadata service.
    AWS_EC2_METADATA_DISABLED: 'true',
    // A developer's own AWS settings stay out of the tests and of the processes that they start.
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
  },
};

/** A file that makes one of these calls changes its whole process. */
const CHANGES_PROCESS = /vi\.(mock|doMock|stubEnv)\(|\b(umask|startSdk|setFlagsFromString)\(/;

/** These test the disk itself. The simulation is here because it is long, and isolated files start first. */
const ALWAYS_ISOLATED = /^test\/(simulation\/|adapters\/(local|conformance)|table\/commit\/processes)/;

const files = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .filter((path) => path.endsWith('.test.ts'))
  .map((path) => `test/${path.replaceAll('\\', '/')}`);
const isolated = files.filter(
  (file) => ALWAYS_ISOLATED.test(file) || CHANGES_PROCESS.test(readFileSync(file, 'utf8')),
);

/** Every commit syncs several files, which costs nothing in Linux's folder in memory. A container's is too small. */
function fastTempFolder() {
  if (isFullRun || !existsSync('/dev/shm')) return {};
  const { bavail, bsize } = statfsSync('/dev/shm');
  return bavail * bsize > 4 * 2 ** 30 ? { TMPDIR: '/dev/shm' } : {};
}

const { globalSetup, ...eachProject } = common;

export default defineConfig({
  test: {
    globalSetup,
    maxWorkers: common.maxWorkers,
    projects: [
      { test: { ...eachProject, name: 'isolated', include: isolated } },
      {
        // A new process takes a second to load and warm up the source, so most files take turns in the same few.
        test: {
          ...eachProject,
          name: 'shared',
          include: ['test/**/*.test.ts'],
          exclude: isolated,
          isolate: false,
          // The cores are all busy, so fewer collections on one thread take the least time.
          execArgv: ['--min-semi-space-size=32', '--max-semi-space-size=64', '--single-threaded-gc'],
          env: { ...common.env, ...fastTempFolder() },
        },
      },
    ],
  },
});

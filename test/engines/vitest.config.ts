import { defineConfig } from 'vitest/config';
import { common } from '../../vitest.config.ts';

// These files are not named *.test.ts, since `npm test` must pass without Python and Java.
export default defineConfig({
  test: {
    include: ['test/engines/*.engines.ts'],
    globalSetup: common.globalSetup,
    env: common.env,
    fileParallelism: false,
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});

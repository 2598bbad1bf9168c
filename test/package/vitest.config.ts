import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import main from '../../vitest.config.ts';

export default defineConfig({
  test: {
    ...main.test,
    include: ['test/package/*.package.ts'],
    hookTimeout: 300_000,
    maxConcurrency: availableParallelism(),
  },
});

import { availableParallelism, devNull } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    // By default one core is left free, which on two cores nearly doubles the run.
    maxWorkers: availableParallelism(),
    testTimeout: 120_000,
    hookTimeout: 120_000,
    env: {
      // With no region or credentials, the AWS SDK would look for an EC2 metadata service.
      AWS_EC2_METADATA_DISABLED: 'true',
      // A developer's own AWS settings stay out of the tests and of the processes that they start.
      AWS_CONFIG_FILE: devNull,
      AWS_SHARED_CREDENTIALS_FILE: devNull,
    },
  },
});

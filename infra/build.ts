// Builds the package's JavaScript into dist/. The type declarations come from tsc.
import { rm } from 'node:fs/promises';
import { build } from 'esbuild';

await rm('dist', { recursive: true, force: true });

// Node takes about a millisecond for each module that it loads, so a few chunks start much faster than the
// source's many files. What the source imports on first use stays a chunk of its own.
await build({
  entryPoints: {
    index: 'src/index.ts',
    storage: 'adapters/index.ts',
    'azure-functions': 'src/integrations/azure-functions.ts',
    bullmq: 'src/integrations/bullmq.ts',
    cli: 'src/cli/main.ts',
    'second-core-worker': 'src/workers/worker.ts',
  },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
});

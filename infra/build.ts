// Builds the package's JavaScript into dist/. The type declarations come from tsc.
import { copyFile, rm } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { buildKernels } from './build-kernels.ts';

// This package is copied into dist/, so that lakesink has its own instance. See src/formats/parquet/zstd.ts.
const ZSTD = '@hpcc-js/wasm-zstd';
const zstdUrl = import.meta.resolve(ZSTD);

// This one is copied because Node takes over 20 ms to load its many files. All copies share one global
// registry, but a copy ignores an SDK that registered through an older minor version. So package.json holds it at 1.9.
const OTEL = '@opentelemetry/api';
const otelUrl = new URL('../esm/index.js', import.meta.resolve(OTEL));

await buildKernels();
await rm('dist', { recursive: true, force: true });

// Node takes about a millisecond for each module that it loads, so a few chunks start much faster than the
// source's many files. What the source imports on first use stays a chunk of its own.
await build({
  entryPoints: {
    index: 'src/index.ts',
    storage: 'adapters/index.ts',
    'azure-functions': 'src/connectors/event-hubs/trigger.ts',
    bullmq: 'src/connectors/bullmq.ts',
    kafka: 'src/connectors/kafka/index.ts',
    postgres: 'src/connectors/postgres/index.ts',
    cli: 'src/cli/main.ts',
    'lakesink-worker': 'src/workers/worker.ts',
  },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  packages: 'external',
  alias: {
    [ZSTD]: fileURLToPath(zstdUrl),
    [OTEL]: fileURLToPath(otelUrl),
  },
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
});

await copyFile(new URL('../LICENSE', zstdUrl), 'dist/wasm-zstd.LICENSE');
await copyFile(new URL('../../LICENSE', otelUrl), 'dist/opentelemetry-api.LICENSE');
await copyFile('infra/zstd.LICENSE', 'dist/zstd.LICENSE');

import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

// Below node_modules, so that the bundle finds the packages.
const CACHE = fileURLToPath(new URL('../../node_modules/.cache/', import.meta.url));

/** Bundles a script for plain Node. With `splitting`, what it imports lazily is still loaded lazily. */
export async function bundle(script, { splitting = false } = {}) {
  mkdirSync(CACHE, { recursive: true });
  const outdir = mkdtempSync(`${CACHE}bundle-`);
  await build({
    entryPoints: { main: fileURLToPath(script) },
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting,
    sourcemap: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    packages: 'external',
  });
  return { file: `${outdir}/main.mjs`, remove: () => rmSync(outdir, { recursive: true }) };
}

import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import type { Plugin } from 'esbuild';

/** In WebAssembly's units of 64 KiB. This holds a Parquet page of the usual 1 MiB and its compressed form. */
const INITIAL_PAGES = 64;

/** A module's memory section up to its initial size: the section's id and length, one memory, and no maximum. */
const MEMORY_SECTION = Uint8Array.of(5, 3, 1, 0);

/**
 * Gives hysnappy's WebAssembly modules enough initial memory that they seldom have to grow it. Growing detaches the old
 * buffer, and once any buffer is detached, V8 recompiles all of that thread's code on typed arrays with extra checks.
 */
export const snappyMemory: Plugin = {
  name: 'snappy-memory',
  setup(build) {
    build.onLoad({ filter: /hysnappy[\\/]js[\\/](un)?compress\.js$/ }, async ({ path }) => {
      const source = await readFile(path, 'utf8');
      const base64 = /wasm64 = '(.*?)'/.exec(source)?.[1] ?? '';
      const wasm = Buffer.from(base64, 'base64');
      const section = wasm.indexOf(MEMORY_SECTION);
      assert(section >= 0, `${path} has no WebAssembly memory section in the expected form.`);

      wasm[section + MEMORY_SECTION.length] = INITIAL_PAGES;
      return { contents: source.replace(base64, wasm.toString('base64')) };
    });
  },
};

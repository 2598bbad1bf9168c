// Compiles src/kernels/assembly to WebAssembly, and writes the result as a JavaScript module that any bundler can take.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

const SOURCES = new URL('../src/kernels/assembly/', import.meta.url);
const CACHE = new URL('../.cache/kernels/', import.meta.url);
const OUTPUT = new URL('../src/kernels/binary.js', import.meta.url);

/** In Binaryen's nodes. Node 20 inlines no WebAssembly, so a helper that a loop calls must be inlined here. */
const MAX_INLINED_SIZE = 150;

export async function buildKernels(): Promise<void> {
  // Compiling takes some seconds, so its result is kept under the hash of its inputs.
  const cached = new URL(`${await hashOfInputs()}.wasm`, CACHE);
  if (!existsSync(cached)) {
    await mkdir(CACHE, { recursive: true });
    await writeWhole(cached, await compile());
  }
  await writeWhole(OUTPUT, `export const BASE64 = '${await readFile(cached, 'base64')}';\n`);
}

/** Another process may be reading the file, and must not see half of it. */
async function writeWhole(file: URL, contents: string | Uint8Array): Promise<void> {
  const draft = new URL(`${file}.${process.pid}`);
  await writeFile(draft, contents);
  await rename(draft, file);
}

async function hashOfInputs(): Promise<string> {
  const sources = (await readdir(SOURCES)).sort().map((name) => new URL(name, SOURCES));
  const compiler = createRequire(import.meta.url).resolve('assemblyscript/package.json');
  const hash = createHash('sha256');
  for (const file of [...sources, compiler, new URL(import.meta.url)]) hash.update(await readFile(file));
  return hash.digest('hex');
}

async function compile(): Promise<Uint8Array> {
  const { default: asc } = await import('assemblyscript/asc');
  const { default: binaryen } = await import('assemblyscript/binaryen');
  let binary: Uint8Array = new Uint8Array();

  const inlineHelpers = {
    afterCompile(module: { optimize(): void }): void {
      binaryen.setOptimizeLevel(3);
      binaryen.setShrinkLevel(0);
      binaryen.setFlexibleInlineMaxSize(MAX_INLINED_SIZE);
      binaryen.setAllowInliningFunctionsWithLoops(true);
      module.optimize();
    },
  };

  const { error } = await asc.main(
    [
      fileURLToPath(new URL('index.ts', SOURCES)),
      ...['--outFile', 'kernels.wasm'],
      ...['--optimizeLevel', '3'],
      // The kernels allocate nothing, and JavaScript gives them their memory.
      ...['--runtime', 'stub'],
      '--importMemory',
      '--zeroFilledMemory',
      // A failed `assert` traps.
      ...['--use', 'abort='],
    ],
    {
      stderr: process.stderr,
      transforms: [inlineHelpers],
      writeFile(_name, contents) {
        binary = contents as Uint8Array;
      },
    },
  );
  if (error) throw error;
  return binary;
}

// Builds the folder to deploy: npm run build:functions [-- FOLDER]
import { copyFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const folder = process.argv[2] ?? here('../../out/azure-functions');

// One file with every dependency in it starts fastest, and leaves nothing to install.
await build({
  entryPoints: [here('src/app.ts')],
  outfile: join(folder, 'app.mjs'),
  bundle: true,
  platform: 'node',
  target: 'node22',
  // The Azure SDK needs import.meta.url, and its CommonJS dependencies need require.
  format: 'esm',
  banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
  conditions: ['lakesink-source'],
  // The Functions worker supplies it.
  external: ['@azure/functions-core'],
});
await copyFile(here('host.json'), join(folder, 'host.json'));
await writeFile(
  join(folder, 'package.json'),
  JSON.stringify({ name: 'lakesink-functions', private: true, main: 'app.mjs' }, null, 2),
);
console.log(`Built ${folder}`);

import { once } from 'node:events';
import { createServer } from 'node:http';
import { buildKernels } from '../../infra/build-kernels.ts';
import { emulators, startEmulator, whyMissing } from '../../infra/emulators/index.ts';

/**
 * Serves the emulators to the test workers. Each starts when a test first asks for it (emulators.ts), is shared
 * by the whole run, and stops at its end.
 */
export default async function setup(project) {
  // Tests import the source, which needs the compiled kernels.
  await buildKernels();

  // The workers inherit this. An AWS_ENDPOINT_URL_S3 or AWS_PROFILE would lead their children to a real bucket.
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const started = new Map();

  const server = createServer(async (request, response) => {
    const name = request.url.slice(1);
    if (!started.has(name)) started.set(name, name === 'dfs' ? startDfs() : startEmulator(name));
    const answer = await started.get(name).then(
      ({ env }) => ({ env }),
      (error) => ({ error: error.message }),
    );
    response.setHeader('connection', 'close').end(JSON.stringify(answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const missing = await missingEmulators();
  project.provide('emulators', { url: `http://127.0.0.1:${server.address().port}`, missing });

  return async () => {
    server.close();
    await Promise.allSettled([...started.values()].map(async (emulator) => (await emulator).stop()));
  };
}

/** In CI nothing counts as missing, so the tests that need it fail. */
async function missingEmulators() {
  if (process.env.CI) return [];
  const missing = [];
  for (const name of Object.keys(emulators)) {
    const reason = await whyMissing(name);
    if (reason === undefined) continue;
    console.warn(`${reason} Its tests are skipped.`);
    missing.push(name);
  }
  return missing;
}

async function startDfs() {
  const { startDfsServer } = await import('./dfs-server.ts');
  const { connectionString, createContainer, close } = await startDfsServer();
  createContainer('lake');
  return { env: { AZURE_STORAGE_CONNECTION_STRING: connectionString }, stop: close };
}

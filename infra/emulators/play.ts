// `npm run emulators`: runs Azurite and MinIO until Ctrl-C, and prints how to reach them.
import { messageOf } from '../../src/core/error.ts';
import type { RunningEmulator } from './emulator.ts';
import { emulators, startEmulator } from './index.ts';

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const interrupted = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
const urls = { azurite: 'abfss://lake@devstoreaccount1.dfs.core.windows.net', minio: 's3://lake' };
const running: RunningEmulator[] = [];

for (const name of ['azurite', 'minio'] as const) {
  try {
    const emulator = await startEmulator(name);
    running.push(emulator);
    console.log(`# ${emulators[name].title}: write to ${urls[name]}/any/folder`);
    for (const [variable, value] of Object.entries(emulator.env))
      console.log(`export ${variable}='${value}'`);
    console.log();
  } catch (error) {
    console.error(messageOf(error));
    process.exitCode = 1;
  }
}

if (running.length > 0) {
  console.log('# Paste these lines into another terminal. Ctrl-C stops the servers and deletes their data.');
  await interrupted;
  await Promise.all(running.map((emulator) => emulator.stop()));
}

import { azurite } from './azurite.ts';
import { dockerAnswers, startContainer } from './container.ts';
import type { RunningEmulator } from './emulator.ts';
import { kafka } from './kafka.ts';
import { minio } from './minio.ts';
import { postgres } from './postgres.ts';
import { startProcess } from './process.ts';
import { redis } from './redis.ts';

export const emulators = { azurite, kafka, minio, postgres, redis };

export type EmulatorName = keyof typeof emulators;

let docker: Promise<boolean> | undefined;

function hasDocker(): Promise<boolean> {
  docker ??= dockerAnswers();
  return docker;
}

/** How to get an emulator, if it cannot be had here. */
export async function whyMissing(name: EmulatorName): Promise<string | undefined> {
  const { title, lacks } = emulators[name];
  const lacking = lacks();
  if (lacking === undefined || (await hasDocker())) return undefined;
  return `${title} is not available. Start Docker, or install ${lacking}.`;
}

/** Starts an empty server: in a container where Docker answers, and otherwise as a local process. */
export async function startEmulator(name: EmulatorName): Promise<RunningEmulator> {
  const missing = await whyMissing(name);
  if (missing) throw new Error(missing);
  return (await hasDocker()) ? startContainer(emulators[name]) : startProcess(emulators[name]);
}

import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Emulator, RunningEmulator } from './emulator.ts';

/** Testcontainers takes a second to load, so it is asked only where Docker has been set up. */
export async function dockerAnswers(): Promise<boolean> {
  const signs = [
    '/var/run/docker.sock',
    '//./pipe/docker_engine',
    join(homedir(), '.docker'),
    join(process.env.XDG_RUNTIME_DIR ?? '/run', 'docker.sock'),
  ];
  if (!process.env.DOCKER_HOST && !signs.some((path) => existsSync(path))) return false;

  const { getContainerRuntimeClient } = await import('testcontainers');
  return getContainerRuntimeClient().then(
    () => true,
    () => false,
  );
}

export async function startContainer(emulator: Emulator): Promise<RunningEmulator> {
  const { GenericContainer, Wait } = await import('testcontainers');
  const { image, port, command, env = {}, readyCount } = emulator.container;
  const definition = new GenericContainer(image)
    .withExposedPorts(port)
    .withEnvironment(env)
    .withWaitStrategy(Wait.forLogMessage(emulator.ready, readyCount));
  if (command) definition.withCommand([...command]);

  const container = await definition.start();
  const stop = async (): Promise<void> => {
    await container.stop();
  };
  try {
    return { env: await emulator.connect(container.getHost(), container.getMappedPort(port)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Emulator, RunningEmulator } from './emulator.ts';
import { freePort } from './process.ts';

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
  const { image, port, command, env = {}, readyCount, advertise } = emulator.container;
  const definition = new GenericContainer(image)
    .withEnvironment(env)
    .withWaitStrategy(Wait.forLogMessage(emulator.ready, readyCount));
  if (command) definition.withCommand([...command]);
  if (advertise) {
    const hostPort = await freePort();
    definition.withExposedPorts({ container: port, host: hostPort }).withEnvironment(advertise(hostPort));
  } else {
    definition.withExposedPorts(port);
  }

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

import { createRequire } from 'node:module';
import type { Emulator } from './emulator.ts';

const account = 'devstoreaccount1';
/** Built into every Azurite, and published in its manual. */
const key = 'Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==';
const flags = ['--inMemoryPersistence', '--skipApiVersionCheck', '--disableTelemetry', '--silent'];

/** Flat Blob storage, with a container named `lake`. */
export const azurite: Emulator = {
  title: 'Azurite',
  ready: /successfully listens/,
  container: {
    image: 'mcr.microsoft.com/azure-storage/azurite:3.35.0',
    port: 10000,
    command: ['azurite-blob', '--blobHost', '0.0.0.0', ...flags],
  },

  lacks: () => undefined,

  async command(port) {
    const main = createRequire(import.meta.url).resolve('azurite/dist/src/blob/main.js');
    const args = [main, '--blobHost', '127.0.0.1', '--blobPort', String(port), ...flags];
    return { program: process.execPath, args };
  },

  async connect(host, port) {
    const connectionString = [
      'DefaultEndpointsProtocol=http',
      `AccountName=${account}`,
      `AccountKey=${key}`,
      `BlobEndpoint=http://${host}:${port}/${account}`,
    ].join(';');

    const { BlobServiceClient } = await import('@azure/storage-blob');
    await BlobServiceClient.fromConnectionString(connectionString).createContainer('lake');
    return { AZURE_STORAGE_CONNECTION_STRING: connectionString };
  },
};

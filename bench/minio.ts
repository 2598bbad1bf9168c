import { fs } from 'lakesink';
import { startEmulator } from '../infra/emulators/index.ts';
import { checkOutput, type Workload } from './check.ts';
import { type Case, program } from './throughput.ts';

const DATASET = 's3://lake/events';

/** Each run gets an empty MinIO on this machine, which shares its cores. The output is copied down to be checked. */
export function writingToMinio(title: string, workload: Workload): Case {
  return {
    title,
    engines: ['lakesink'],
    async run(engine, folder) {
      const { env, stop } = await startEmulator('minio');
      try {
        const run = await program(
          engine,
          { action: 'write', url: DATASET, format: 'parquet', ...workload },
          env,
        );
        const credentials = {
          accessKeyId: env.AWS_ACCESS_KEY_ID,
          secretAccessKey: env.AWS_SECRET_ACCESS_KEY,
        };
        const s3 = { endpoint: env.AWS_ENDPOINT_URL, region: env.AWS_REGION, credentials };
        await fs.cp(DATASET, folder, { recurse: true, s3 });
        return run;
      } finally {
        await stop();
      }
    },
    check: (folder) => checkOutput(folder, 'parquet', workload),
  };
}

import { S3Client } from '@aws-sdk/client-s3';
import { invalidOption } from '../../src/core/options.ts';
import { regionIn } from './errors.ts';
import type { ClientSettings } from './options.ts';

/** A client that works on AWS and on MinIO from the usual environment alone. */
export async function createClient(settings: ClientSettings): Promise<S3Client> {
  const { profile, credentials } = settings;
  const { config: ambient } = new S3Client({ profile });

  const endpoint = settings.endpoint ?? (await ambient.serviceConfiguredEndpoint?.());
  if (endpoint !== undefined) checkEndpoint(endpoint);

  // MinIO needs no region, and AWS answers a wrong one with the right one.
  const fallbackRegion = process.env.AWS_DEFAULT_REGION || 'us-east-1';
  let region = settings.region || (await ambient.region().catch(() => fallbackRegion));

  const client = new S3Client({
    ...settings,
    region: async () => region,
    endpoint,
    forcePathStyle: settings.forcePathStyle ?? endpoint !== undefined,
    // The SDK writes into the object that it is given.
    credentials: typeof credentials === 'object' ? { ...credentials } : credentials,
    // `Requests` retries, with a timeout on each attempt.
    maxAttempts: 1,
  });
  if (settings.region || endpoint !== undefined) return client;

  // The environment has one region for all buckets. The SDK's `followRegionRedirects` would send every request twice.
  client.middlewareStack.add(
    (next) => async (args) => {
      const tried = region;
      try {
        return await next(args);
      } catch (error) {
        region = regionIn(error) ?? region;
        if (region === tried) throw error;
        return next(args);
      }
    },
    { step: 'initialize' },
  );
  return client;
}

/** The message does not show the endpoint, since a wrong one may hold a password. */
function checkEndpoint(endpoint: string): void {
  const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw invalidOption(
      'The S3 endpoint (s3.endpoint or AWS_ENDPOINT_URL) must be a URL such as http://localhost:9000, ' +
        'with no user, password or query.',
    );
  }
}

import { ListBucketsCommand, S3Client } from '@aws-sdk/client-s3';
import { invalidOption } from '../../src/core/options.ts';
import { regionIn } from './errors.ts';
import type { ClientSettings } from './options.ts';

/** Creates a client that works on AWS and on MinIO with only the usual AWS variables and files. */
export async function createClient(settings: ClientSettings): Promise<S3Client> {
  const { profile, credentials } = settings;
  const endpoint = settings.endpoint ?? (await configuredEndpoint(profile));
  if (endpoint !== undefined) checkEndpoint(endpoint);

  // MinIO ignores the region, and AWS names the right one when it refuses a request, so any default will do.
  const fallbackRegion = process.env.AWS_DEFAULT_REGION || 'us-east-1';
  let region =
    settings.region || (await new S3Client({ profile }).config.region().catch(() => fallbackRegion));

  const client = new S3Client({
    ...settings,
    ...(endpoint === undefined ? {} : compatibleChecksums(settings)),
    region: async () => region,
    endpoint,
    forcePathStyle: settings.forcePathStyle ?? endpoint !== undefined,
    // The SDK mutates the credentials that it is given, so it gets a copy.
    credentials: typeof credentials === 'object' ? { ...credentials } : credentials,
    // `Requests` retries, with a timeout on each attempt.
    maxAttempts: 1,
  });
  if (settings.region || endpoint !== undefined) return client;

  // The bucket may be in another region than the environment's. Switch to the region that AWS names, and keep it. The
  // SDK's `followRegionRedirects` does not remember the region, so it would send every request twice.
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

/**
 * Some S3-compatible stores refuse CRC-32 headers, or answer a range with the whole object's checksum. An upload is
 * still checked, by the SHA-256 in its signature. A setting that is left undefined is read from its AWS variable.
 */
function compatibleChecksums(settings: ClientSettings): ClientSettings {
  const unlessSet = (variable: string) => (process.env[variable] ? undefined : 'WHEN_REQUIRED');
  return {
    requestChecksumCalculation:
      settings.requestChecksumCalculation ?? unlessSet('AWS_REQUEST_CHECKSUM_CALCULATION'),
    responseChecksumValidation:
      settings.responseChecksumValidation ?? unlessSet('AWS_RESPONSE_CHECKSUM_VALIDATION'),
  };
}

/**
 * The endpoint in the AWS variables or the profile, if any. The SDK has no public getter for it, but passes it to
 * `endpointProvider`. So this starts a request with placeholder keys and stops it there, before anything is sent.
 */
async function configuredEndpoint(profile: string | undefined): Promise<string | undefined> {
  let endpoint: string | undefined;
  const client = new S3Client({
    profile,
    region: 'us-east-1',
    credentials: { accessKeyId: 'unused', secretAccessKey: 'unused' },
    endpointProvider: ({ Endpoint }) => {
      endpoint = Endpoint;
      throw new Error('Only the endpoint was needed.');
    },
  });
  await client.send(new ListBucketsCommand()).catch((error) => {
    if (error.code === 'ERR_INVALID_URL') checkEndpoint(error.input);
  });
  // The SDK drops a password or a query without a word, so a variable's own text is the one to check.
  return endpoint && (process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL || endpoint);
}

/** The message does not show the endpoint, since a wrong one may hold a password. */
function checkEndpoint(endpoint: string): void {
  const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw invalidOption(
      'The S3 endpoint (s3.endpoint or AWS_ENDPOINT_URL) must be a URL such as http://localhost:9000, ' +
        'with no user, password or query.',
      { option: 's3.endpoint' },
    );
  }
}

import type { S3Client, S3ClientConfig } from '@aws-sdk/client-s3';
import { LakesinkError } from '../../src/core/error.ts';
import { checkOptions, type RemoteOptions } from '../remote/options.ts';

/** The SDK's less common settings, passed on as they are. */
const passedOn = [
  'profile',
  'requestHandler',
  'requestChecksumCalculation',
  'responseChecksumValidation',
  'useAccelerateEndpoint',
  'useDualstackEndpoint',
  'useFipsEndpoint',
] as const;

const clientSettings = ['region', 'endpoint', 'forcePathStyle', 'credentials', ...passedOn] as const;

/** Settings for an `S3Client`. What is left out comes from the usual AWS variables, files and roles. */
export interface ClientSettings extends Pick<S3ClientConfig, (typeof passedOn)[number]> {
  /** The bucket's region. By default `AWS_REGION` or the profile's, and else `us-east-1`. */
  readonly region?: string;
  /** The URL of MinIO or another S3-compatible store. By default `AWS_ENDPOINT_URL`. */
  readonly endpoint?: string;
  /** Whether the bucket goes in the path, not the host name. By default it does if there is an endpoint. */
  readonly forcePathStyle?: boolean;
  /** Keys, or one of the SDK's credential providers. */
  readonly credentials?: S3ClientConfig['credentials'];
}

/** How to reach a bucket, and how patient to be with it. */
export interface S3Settings extends ClientSettings, RemoteOptions {
  /** A client of your own, in place of the settings for one. */
  readonly client?: S3Client;
}

/** Your own `S3Client`, or settings. */
export type S3Options = S3Client | S3Settings;

export function toSettings(options: S3Options): S3Settings {
  const settings = 'send' in options ? { client: options } : options;
  checkOptions('s3', settings, ['client', ...clientSettings]);
  checkClient(settings);
  checkCredentials(settings);
  return settings;
}

function checkClient(settings: S3Settings): void {
  if (settings.client === undefined) return;
  if (typeof settings.client?.send !== 'function') {
    throw new LakesinkError('INVALID_OPTION', 's3.client must be an S3Client from @aws-sdk/client-s3.');
  }

  const ignored = clientSettings.find((name) => settings[name] !== undefined);
  if (ignored !== undefined) {
    throw new LakesinkError(
      'INVALID_OPTION',
      `s3.${ignored} cannot go with s3.client. Set it on the client.`,
    );
  }
}

function checkCredentials({ credentials }: S3Settings): void {
  if (credentials === undefined || typeof credentials === 'function') return;
  if (!credentials?.accessKeyId || !credentials.secretAccessKey) {
    throw new LakesinkError(
      'INVALID_OPTION',
      's3.credentials needs an accessKeyId and a secretAccessKey. Leave it out to use the AWS environment.',
    );
  }
}

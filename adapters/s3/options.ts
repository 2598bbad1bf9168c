import type { S3Client, S3ClientConfig } from '@aws-sdk/client-s3';
import {
  BOOLEAN,
  checkOptions,
  invalidOption,
  OBJECT,
  oneOf,
  type Rules,
  secret,
  TEXT,
} from '../../src/core/options.ts';
import { REMOTE_RULES, type RemoteOptions } from '../remote/requests.ts';

/** The SDK's less common settings, passed on as they are. */
type PassedOn =
  | 'profile'
  | 'requestHandler'
  | 'requestChecksumCalculation'
  | 'responseChecksumValidation'
  | 'useAccelerateEndpoint'
  | 'useDualstackEndpoint'
  | 'useFipsEndpoint';

/** Settings for an `S3Client`. What is left out comes from the usual AWS variables, files and roles. */
export interface ClientSettings extends Pick<S3ClientConfig, PassedOn> {
  /** The bucket's region. By default `AWS_REGION` or the profile's is tried, and then the one that AWS names. */
  readonly region?: string;
  /** The URL of MinIO or another S3-compatible store. By default `AWS_ENDPOINT_URL`. */
  readonly endpoint?: string;
  /** Whether the bucket goes in the path, not the host name. By default it does if there is an endpoint. */
  readonly forcePathStyle?: boolean;
  /** Keys, or one of the SDK's credential providers. */
  readonly credentials?: S3ClientConfig['credentials'];
}

/** How to reach a bucket, with timeouts and retries. */
export interface S3Settings extends ClientSettings, RemoteOptions {
  /** A client of your own, in place of the settings for one. */
  readonly client?: S3Client;
}

/** Your own `S3Client`, or settings. */
export type S3Options = S3Client | S3Settings;

const CHECKSUM_MODE = oneOf('WHEN_SUPPORTED', 'WHEN_REQUIRED');

const CLIENT_RULES: Rules<ClientSettings> = {
  region: TEXT,
  endpoint: secret(TEXT),
  forcePathStyle: BOOLEAN,
  credentials: secret({
    expected: '{ accessKeyId, secretAccessKey } with both set, or a credential provider',
    accepts: (value) => typeof value === 'function' || hasKeys(value),
  }),
  profile: TEXT,
  requestHandler: secret(OBJECT),
  requestChecksumCalculation: CHECKSUM_MODE,
  responseChecksumValidation: CHECKSUM_MODE,
  useAccelerateEndpoint: BOOLEAN,
  useDualstackEndpoint: BOOLEAN,
  useFipsEndpoint: BOOLEAN,
};

const RULES: Rules<S3Settings> = {
  client: secret({ expected: 'an S3Client from @aws-sdk/client-s3', accepts: isClient }),
  ...CLIENT_RULES,
  ...REMOTE_RULES,
};

export function toSettings(options: S3Options): S3Settings {
  const settings = isClient(options) ? { client: options } : options;
  checkOptions('s3', settings, RULES);

  const ignored = Object.keys(CLIENT_RULES).find((name) => Reflect.get(settings, name) !== undefined);
  if (settings.client !== undefined && ignored !== undefined) {
    throw invalidOption(`s3.${ignored} cannot go with s3.client. Set it on the client.`, {
      option: `s3.${ignored}`,
    });
  }
  return settings;
}

function isClient(value: unknown): value is S3Client {
  return typeof Object(value).send === 'function';
}

function hasKeys(value: unknown): boolean {
  const { accessKeyId, secretAccessKey } = Object(value);
  return TEXT.accepts(accessKeyId) && TEXT.accepts(secretAccessKey);
}

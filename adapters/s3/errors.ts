import { type ErrorCode, LakesinkError, quote } from '../../src/core/error.ts';
import { type Failure, RequestError } from '../remote/request-error.ts';

/** What a request was for, in a message's words, and the permission that it needs. */
const PERMISSIONS = {
  list: 's3:ListBucket',
  read: 's3:GetObject and s3:ListBucket',
  write: 's3:PutObject',
  publish: 's3:PutObject',
  discard: 's3:AbortMultipartUpload',
  remove: 's3:DeleteObject',
} as const;

export type Action = keyof typeof PERMISSIONS;

/** The fields of the SDK's errors that we read. */
interface SdkError extends Error {
  readonly code?: string;
  readonly Region?: string;
  readonly $metadata?: {
    readonly httpStatusCode?: number;
    readonly requestId?: string;
    readonly clockSkewCorrected?: boolean;
    readonly credentialsInvalidated?: boolean;
  };
  readonly $response?: { headers?: Record<string, string> };
}

/** Their statuses, 400 and 409, do not say that another attempt may succeed. */
const TRANSIENT_CODES = [
  'ConditionalRequestConflict',
  'OperationAborted',
  'RequestTimeout',
  'IncompleteBody',
];

const REGION_CODES = ['AuthorizationHeaderMalformed', 'IllegalLocationConstraintException', 'InvalidRegion'];
const KEY_CODES = ['InvalidAccessKeyId', 'SignatureDoesNotMatch', 'InvalidToken', 'InvalidTokenId'];
const EXPIRY_CODES = ['ExpiredToken', 'TokenRefreshRequired'];
const NAME_CODES = ['KeyTooLongError', 'XMinioInvalidObjectName'];

/** Leaves out the message of a service or a credential provider, which may quote a key or a token. */
export function describeFailure(thrown: unknown): Failure {
  const error: SdkError = thrown instanceof Error ? thrown : new Error('unknown failure');
  const {
    httpStatusCode: status,
    requestId,
    clockSkewCorrected,
    credentialsInvalidated,
  } = error.$metadata ?? {};
  if (error.name.endsWith('ProviderError')) return { code: 'NoCredentials' };

  // A connection that breaks in mid-reply has a system code, and also the reply's status.
  if (error.code !== undefined) return { code: error.code, detail: error.message.split('\n')[0] };
  if (status === undefined) return { code: error.name, detail: error.message };

  const region = regionIn(error);
  const isElsewhere = region !== undefined && (status === 301 || REGION_CODES.includes(error.name));
  const sdkHasMendedIt = clockSkewCorrected || credentialsInvalidated;
  return {
    status,
    code: error.name,
    requestId,
    detail: isElsewhere ? `the bucket is in ${quote(region)}` : undefined,
    transient: sdkHasMendedIt || TRANSIENT_CODES.includes(error.name) || undefined,
  };
}

/** The bucket's region, where AWS names it in a refusal. */
export function regionIn(error: unknown): string | undefined {
  const { $response, Region }: Partial<SdkError> = Object(error);
  return $response?.headers?.['x-amz-bucket-region'] ?? Region;
}

/** The failed request behind an error of this adapter. */
export function causeOf(error: unknown): RequestError | undefined {
  return error instanceof LakesinkError && error.cause instanceof RequestError ? error.cause : undefined;
}

export function explain(cause: RequestError, action: Action, bucket: string, url: string): LakesinkError {
  const [code, advice] = diagnose(cause, action, bucket);
  return new LakesinkError(code, `Cannot ${action} ${url} (${cause.message}). ${advice}`, {
    cause,
    retryable: cause.transient,
  });
}

function diagnose(cause: RequestError, action: Action, bucket: string): [ErrorCode, string] {
  const { status, code = '', transient } = cause;

  if (code === 'NoSuchKey') return ['NOT_FOUND', 'There is no such file.'];
  if (code === 'NoSuchBucket' || code === 'InvalidBucketName') {
    return [
      'NOT_FOUND',
      `There is no bucket ${quote(bucket)}. Check its name and the endpoint, or create it.`,
    ];
  }
  if (code === 'NoSuchUpload') {
    return ['NOT_FOUND', 'Its upload was discarded, or the bucket let it expire. Write it again.'];
  }
  if (status === 301 || REGION_CODES.includes(code)) {
    return ['INVALID_OPTION', "The region is wrong. Set AWS_REGION or s3.region to the bucket's."];
  }
  if (NAME_CODES.includes(code)) {
    return ['INVALID_OPTION', 'Shorten the path: S3 allows 1,024 bytes, and MinIO 255 between slashes.'];
  }

  if (code === 'NoCredentials') {
    return [
      'ACCESS_DENIED',
      'No AWS credentials could be loaded. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, ' +
        'sign in to the profile in AWS_PROFILE, or pass s3.credentials.',
    ];
  }
  if (KEY_CODES.includes(code)) {
    return [
      'ACCESS_DENIED',
      'The credentials are wrong. Check the access key, its secret and any session token.',
    ];
  }
  if (EXPIRY_CODES.includes(code)) return ['ACCESS_DENIED', 'The credentials have expired. Renew them.'];
  if (code === 'RequestTimeTooSkewed') return ['STORAGE', "Set this machine's clock right."];
  if (code === 'InvalidObjectState') return ['STORAGE', 'The file is archived. Restore it first.'];
  if (status === 401 || status === 403) {
    return ['ACCESS_DENIED', `The credentials need ${PERMISSIONS[action]} on the bucket ${quote(bucket)}.`];
  }

  if (status === 501) return ['STORAGE', 'The store must support multipart uploads and conditional writes.'];
  if (transient) return ['STORAGE', 'Check the endpoint and the network, and try again.'];
  return ['STORAGE', 'Check the endpoint and the other S3 settings.'];
}

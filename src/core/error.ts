/** What went wrong, apart from whether trying again can help. */
export type ErrorCode =
  | 'INVALID_OPTION'
  | 'INVALID_DATA'
  | 'SCHEMA_MISMATCH'
  | 'ALREADY_EXISTS'
  | 'NOT_FOUND'
  | 'UNSAFE_OVERWRITE'
  | 'LIMIT_EXCEEDED'
  | 'ACCESS_DENIED'
  | 'STORAGE'
  | 'CONFLICT'
  | 'DATASET_CHANGED'
  | 'COMMIT_UNKNOWN';

/** Every failure of lakesink's own. The message names the place and the way out. */
export class LakesinkError extends Error {
  override readonly name = 'LakesinkError';
  /** What went wrong. Branch on this, not on the message. */
  readonly code: ErrorCode;
  /** Whether the same call may succeed later, unchanged. */
  readonly retryable: boolean;

  constructor(code: ErrorCode, message: string, options: { retryable?: boolean; cause?: unknown } = {}) {
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    this.code = code;
    this.retryable = options.retryable ?? false;
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is LakesinkError {
  return error instanceof LakesinkError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

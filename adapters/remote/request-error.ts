/** What an adapter picks out of its SDK's error. */
export interface Failure {
  /** The HTTP status, if the service answered. */
  readonly status?: number | undefined;
  /** The service's error code or the system's, such as `NoSuchKey` or `ECONNRESET`. */
  readonly code?: string | undefined;
  /** What the vendor's support asks for. */
  readonly requestId?: string | undefined;
  /** More words for people, known to hold no secret. A service's message may quote the request. */
  readonly detail?: string | undefined;
  /** Whether another attempt may succeed, where status and code would say otherwise. */
  readonly transient?: boolean | undefined;
}

const TRANSIENT_STATUSES = new Set([408, 429, 500, 502, 503, 504]);

const TRANSIENT_CODES = new Set([
  'EAI_AGAIN',
  'ECONNABORTED',
  'ECONNREFUSED',
  'ECONNRESET',
  'EHOSTUNREACH',
  'ENETDOWN',
  'ENETUNREACH',
  'EPIPE',
  'ERR_STREAM_PREMATURE_CLOSE',
  'ETIMEDOUT',
]);

/**
 * A failed request, safe to be a `cause`. An SDK's own error holds the whole request, with its signature, SAS
 * or token, so this one is built from a few plain fields and keeps no reference to it.
 */
export class RequestError extends Error {
  override readonly name = 'RequestError';
  readonly status: number | undefined;
  readonly code: string | undefined;
  readonly requestId: string | undefined;
  readonly transient: boolean;

  constructor({ status, code, requestId, detail, transient }: Failure) {
    const summary = [status, code].filter((part) => part !== undefined).join(' ');
    super([summary, detail].filter(Boolean).join(': ') || 'no answer');
    this.status = status;
    this.code = code;
    this.requestId = requestId;
    this.transient = transient ?? (TRANSIENT_STATUSES.has(status ?? 0) || TRANSIENT_CODES.has(code ?? ''));
  }
}

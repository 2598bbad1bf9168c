import type { S3Client } from '@aws-sdk/client-s3';
import type { RemoteOptions } from '../remote/options.ts';
import { RequestError } from '../remote/request-error.ts';
import { type Attempt, Requests } from '../remote/requests.ts';
import { type Action, describeFailure, explain } from './errors.ts';

type Send<Result> = (
  client: S3Client,
  options: { abortSignal: AbortSignal },
  attempt: Attempt,
) => Promise<Result>;

/** The way of every request to one bucket: limited, timed and retried, and explained if it fails. */
export class Bucket {
  readonly name: string;
  readonly pageSize: number | undefined;
  // Private, so that inspecting a dataset cannot reach the credentials.
  readonly #client: S3Client;
  readonly #requests: Requests;

  constructor(name: string, client: S3Client, options: RemoteOptions) {
    this.name = name;
    this.pageSize = options.pageSize;
    this.#client = client;
    this.#requests = new Requests(options, describeFailure);
  }

  url(path: string): string {
    return path === '' ? `s3://${this.name}` : `s3://${this.name}/${path}`;
  }

  /** `action` and `path` are for the error's message; `bytes` is the size of an upload. */
  async request<Result>(action: Action, path: string, send: Send<Result>, bytes = 0): Promise<Result> {
    try {
      return await this.#requests.run(
        (attempt) => send(this.#client, { abortSignal: attempt.signal }, attempt),
        bytes,
      );
    } catch (error) {
      throw error instanceof RequestError ? explain(error, action, this.name, this.url(path)) : error;
    }
  }
}

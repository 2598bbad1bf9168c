// How an error, or Ctrl-C, becomes a message on stderr, and an exit status.

import type { Command, CommanderError } from 'commander';
import { type ErrorCode, type ErrorDetails, LakesinkError, messageOf } from '../core/error.ts';
import { checkUrlText } from '../locate/address.ts';
import { flagHint, usageHint } from './hints.ts';
import { jsonText, tell } from './output.ts';

const FAILURE = 1;
export const USAGE_ERROR = 2;

const HIDDEN = '***';

/** What `--json` prints for a failure. */
interface Failure {
  readonly code: ErrorCode | 'INTERRUPTED' | 'UNEXPECTED';
  readonly message: string;
  readonly retryable: boolean;
  readonly details: ErrorDetails;
  /** The way out, in the command's own flags. */
  readonly hint?: string;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

class Interrupted extends Error {}

/** Lets Ctrl-C cancel a job, so that it cleans up. A second one ends the process at once. */
export async function interruptibly<Result>(
  work: (signal: AbortSignal) => Promise<Result>,
  message = 'Interrupted. Nothing was changed; run it again.',
): Promise<Result> {
  const aborter = new AbortController();
  const interrupt = (): void => aborter.abort(new Interrupted(message));
  for (const name of SIGNALS) process.once(name, interrupt);
  try {
    return await work(aborter.signal);
  } finally {
    for (const name of SIGNALS) process.off(name, interrupt);
  }
}

export function failureOf(command: Command, error: unknown): Failure {
  if (error instanceof LakesinkError) {
    const { code, message, retryable, details } = error;
    return { code, message, retryable, details, hint: flagHint(command, error) };
  }
  const retryable = error instanceof Interrupted;
  return {
    code: retryable ? 'INTERRUPTED' : 'UNEXPECTED',
    message: messageOf(error),
    retryable,
    details: {},
  };
}

export function usageFailure(command: Command, error: CommanderError, args: readonly string[]): Failure {
  const text = withoutSecrets(error, args).replace(/^error: /, '');
  const [message, ...suggestions] = text.split('\n');
  const hint =
    usageHint(command, error.code, args) ??
    [...suggestions, 'Add --help for the flags and some examples.'].join('\n');
  return { code: 'INVALID_OPTION', message, retryable: false, details: {}, hint };
}

/** Prints the failure and returns the exit status. JSON also goes to stderr, since on stdout it could be taken for a row. */
export function reportFailure(failure: Failure, asJson: boolean): number {
  const { code, message, hint } = failure;
  const lines = asJson ? [jsonText(failure)] : [`lakesink: ${message}`, ...(hint?.split('\n') ?? [])];
  for (const line of lines) tell(line);
  return code === 'INVALID_OPTION' ? USAGE_ERROR : FAILURE;
}

/** Commander quotes what it refuses, which may be a signed URL, or a flag such as `--password=…` that we do not have. */
function withoutSecrets({ code, message }: CommanderError, args: readonly string[]): string {
  let text = message;
  for (const arg of args) {
    const [, flag, value = arg] = /^(--[^=]+=)(.+)$/s.exec(arg) ?? [];
    if (flag && code === 'commander.unknownOption') text = text.replaceAll(arg, () => flag + HIDDEN);
    if (value.trim() !== '' && !mayBeShown(value)) text = text.replaceAll(value, HIDDEN);
  }
  return text;
}

function mayBeShown(text: string): boolean {
  try {
    checkUrlText(text);
    return true;
  } catch {
    return false;
  }
}

/** Stops waiting when the signal fires. For code that is not ours and may never answer, such as a source. */
export function untilAborted<Result>(
  work: Promise<Result>,
  signal: AbortSignal | undefined,
): Promise<Result> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort);
    if (signal.aborted) abort();
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** For a promise that is awaited later, or for clean-up whose failure must not hide an earlier one. */
export function ignore(): void {}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export class Interrupted extends Error {}

/** Lets Ctrl-C cancel a job, so that it cleans up. A second one ends the process at once. */
export async function interruptibly<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const aborter = new AbortController();
  const interrupt = (): void =>
    aborter.abort(new Interrupted('Interrupted. Nothing was changed; run it again.'));
  for (const name of SIGNALS) process.once(name, interrupt);
  try {
    return await work(aborter.signal);
  } finally {
    for (const name of SIGNALS) process.off(name, interrupt);
  }
}

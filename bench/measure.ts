import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

export interface Run {
  readonly seconds: number;
  readonly peakBytes: number;
  readonly stdout: string;
}

export function besideBench(path: string): string {
  return fileURLToPath(new URL(path, import.meta.url));
}

/** Times a whole Node process, from before its start to its exit. */
export async function measure(args: readonly string[], env: Record<string, string> = {}): Promise<Run> {
  const start = performance.now();
  const node = [process.execPath, '--require', besideBench('programs/peak-memory.cjs'), ...args];
  // A process inherits the peak resident size of the one that forked it, so a small shell forks it for us.
  const child = spawn('sh', ['-c', '"$@"; exit $?', 'sh', ...node], {
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    env: { ...process.env, ...env },
  });
  const outputs = Promise.all(child.stdio.slice(1).map((stream) => text(stream as Readable)));
  const [status] = await once(child, 'exit');
  const seconds = (performance.now() - start) / 1000;

  const [stdout, stderr, peak] = await outputs;
  if (status !== 0) throw new Error(`node ${args.join(' ')} failed:\n${stderr}`);
  return { seconds, peakBytes: Number(peak), stdout };
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

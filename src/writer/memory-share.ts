const MIB = 1024 * 1024;

export const DEFAULT_MAX_MEMORY = 128 * MIB;

/** For all jobs that set no `maxMemory`. One job's default fits, with room for its dead letters or an upsert's source. */
const PROCESS_BYTES = 160 * MIB;

/** The part of its maximum that a share may use however much the others hold. */
const GUARANTEED_PART = 1 / 8;

export interface MemoryLimit {
  readonly maxMemory: number;
  /** Whether the job set no `maxMemory`, and so draws on the budget of the process. */
  readonly sharesMemory?: boolean;
}

interface Claim {
  bytes: number;
}

let claimedBytes = 0;

function resize(claim: Claim, bytes: number): void {
  claimedBytes += bytes - claim.bytes;
  claim.bytes = bytes;
}

/** A job that is dropped without a commit or an abort returns its share when its buffers are collected. */
const abandoned = new FinalizationRegistry<Claim>((claim) => resize(claim, 0));

/**
 * The part of the process's budget that some buffers hold. It grows as they fill, so a small or idle job takes little
 * from the others. Nothing is taken back before `release`, and nobody waits: buffers that may not grow spill instead.
 */
export class MemoryShare {
  readonly #limit: MemoryLimit;
  readonly #claim: Claim = { bytes: 0 };

  constructor(limit: MemoryLimit) {
    this.#limit = limit;
    abandoned.register(this, this.#claim);
  }

  /** Claims up to `wanted` bytes in all, and returns the most that the buffers may take at present. */
  claim(wanted: number): number {
    const { maxMemory, sharesMemory } = this.#limit;
    if (!sharesMemory) return maxMemory;

    const held = this.#claim.bytes;
    const free = Math.max(0, PROCESS_BYTES - claimedBytes);
    const allowed = Math.min(maxMemory, Math.max(held + free, Math.ceil(maxMemory * GUARANTEED_PART)));
    resize(this.#claim, Math.max(held, Math.min(wanted, allowed)));
    return allowed;
  }

  release(): void {
    resize(this.#claim, 0);
  }
}

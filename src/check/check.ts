import type { Location } from '../core/location.ts';
import type { Storage } from '../core/storage.ts';

export interface Check {
  readonly name: string;
  /** Rejects if the check fails, or with `Skipped`. Text that it resolves to is reported as the service's answer. */
  run(): Promise<unknown>;
}

/** The message says why a check could not be made. */
export class Skipped extends Error {}

/** Where the checks run. */
export interface Site {
  /** The new folder, in the store as its URL opens it. */
  readonly folder: Location;
  /** Stores whose root is that folder. They share no client or queue of writers, so they stand for separate processes. */
  readonly connections: readonly Storage[];
}

export const PARTS = ['contract', 'delta', 'plain', 'rivals', 'azure'] as const;

export type Part = (typeof PARTS)[number];

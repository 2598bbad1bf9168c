import type { Location } from './location.ts';

/** A dataset as one commit left it. */
export interface Version {
  readonly root: Location;
  /** The id of the job that committed last, if any has. */
  readonly lastCommit: string | undefined;
}

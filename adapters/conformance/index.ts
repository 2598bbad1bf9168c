import { fileCases } from './files.ts';
import { folderCases } from './folders.ts';
import { nameCases } from './names.ts';
import { type Cases, Scratch, type Subject } from './scratch.ts';
import { stagingCases } from './staging.ts';

/** One thing that the `Storage` contract promises. */
export interface ConformanceCase {
  readonly name: string;
  /** Rejects if the promise is broken. It writes only below the subject's folder, and leaves its files there. */
  run(subject: Subject): Promise<void>;
}

const cases: Cases = { ...fileCases, ...folderCases, ...stagingCases, ...nameCases };

/** What every `Storage` must pass, under any test runner. Give each case a folder of its own. */
export const conformanceCases: readonly ConformanceCase[] = Object.entries(cases).map(([name, check]) => ({
  name,
  run: (subject) => check(new Scratch(subject)),
}));

// The rules by which `Dataset` checks the options of reading and of upkeep. A job's rules are beside its operation.

import { types } from 'node:util';
import { BOOLEAN, duration, OBJECT, type Rules, SIGNAL, TEXT, wholeNumber } from '../core/options.ts';
import { COMMIT_RULES, type HistoryOptions } from '../table/history.ts';
import type {
  ConvertOptions,
  MaintainOptions,
  RepairOptions,
  RestoreOptions,
  VacuumOptions,
} from '../table/upkeep.ts';
import type { ChangesOptions, ReadOptions } from './call-types.ts';

export const VERSION_OR_TIME = {
  expected: "a version's number or a Date",
  accepts: (value: unknown): boolean =>
    types.isDate(value) ? !Number.isNaN(value.getTime()) : wholeNumber(0).accepts(value),
};

export const READ_RULES: Rules<ReadOptions> = {
  where: OBJECT,
  columns: { expected: 'a list of column names', accepts: Array.isArray },
  fileColumn: TEXT,
  limit: wholeNumber(0),
  asOf: VERSION_OR_TIME,
  bigint: BOOLEAN,
};

export const CHANGES_RULES: Rules<ChangesOptions> = {
  // A Delta table is at version -1 before its first commit.
  after: { ...VERSION_OR_TIME, accepts: (value) => value === -1 || VERSION_OR_TIME.accepts(value) },
  until: VERSION_OR_TIME,
  where: READ_RULES.where,
  columns: READ_RULES.columns,
  bigint: BOOLEAN,
};

const DRY_RUN_RULES = { dryRun: BOOLEAN, signal: SIGNAL };

export const UPKEEP_COMMIT_RULES: Rules<RestoreOptions & ConvertOptions> = {
  ...COMMIT_RULES,
  ...DRY_RUN_RULES,
};

export const REPAIR_RULES: Rules<RepairOptions> = {
  olderThan: duration(0),
  forgetKeysOlderThan: duration(0),
  forgetDeletesOlderThan: duration(0),
  signal: SIGNAL,
};

export const HISTORY_RULES: Rules<HistoryOptions> = { limit: wholeNumber(1) };

export const VACUUM_RULES: Rules<VacuumOptions> = {
  olderThan: duration(0),
  force: BOOLEAN,
  ...DRY_RUN_RULES,
};

export const MAINTAIN_RULES: Rules<MaintainOptions> = { ...VACUUM_RULES, ...COMMIT_RULES };

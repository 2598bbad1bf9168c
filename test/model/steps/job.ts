// The options that most jobs take.

/** Options for a step, and a wrapper for its `apply` that follows `idempotencyKey`. */
export function jobOptions({ dice, stepNumber }, ...names) {
  const choices = {
    userMetadata: () => dice.oneIn(4) && `step ${stepNumber}`,
    dryRun: () => dice.oneIn(15),
    idempotencyKey: () => dice.oneIn(5) && dice.pick(['monday', 'tuesday', 'friday']),
    maxRecordsPerFile: () => dice.oneIn(6) && 2,
  };
  return given(Object.fromEntries(names.map((name) => [name, choices[name]()])));
}

/** Now and then `ifUnchangedSince`, with one of the table's last versions. */
export function versionSeen({ dice }, { exists, rowsByVersion }) {
  return exists && dice.oneIn(6) ? { ifUnchangedSince: dice.pick([...rowsByVersion.keys()].slice(-3)) } : {};
}

/** Only the entries that have a value. */
export const given = (options) => Object.fromEntries(Object.entries(options).filter(([, value]) => value));

/** Runs the model's `job` unless its key was used. The job says whether it `usesKey`. */
export function onceFor({ idempotencyKey }, state, job) {
  if (state.idempotencyKeys.includes(idempotencyKey)) return { result: { skipped: 'key' } };
  const outcome = job();
  if (idempotencyKey && outcome.usesKey) state.idempotencyKeys.push(idempotencyKey);
  return outcome;
}

/** What an overwrite of the whole table ends. */
export function replaceAll(state, rows) {
  state.rows = rows;
  state.deletes = {};
  for (const name of Object.keys(state.offsets)) if (name.startsWith('copy')) delete state.offsets[name];
}

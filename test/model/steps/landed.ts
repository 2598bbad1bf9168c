// The files that `newFilesOnly` loads.
import { utimesSync, writeFileSync } from 'node:fs';
import { dataset } from '../../../src/index.ts';
import { Refusal, toRow, toSchema, writable } from '../state.ts';

/** An earlier file that suits the job, or one of these rows: under a new name, or in place of an earlier one. */
export function landedFile({ dice, stepNumber, folder }, { state, landed }, rows, options) {
  const job = JSON.stringify([state.columns, options]);
  // The promise of `within` was made for the rows that the table had then.
  const earlier = landed.findLast((file) => file.job === job && !options.within);
  if (earlier && dice.oneIn(2)) return earlier;

  const path =
    landed.length > 0 && dice.oneIn(2) ? landed.at(-1).path : `${folder}/landed-${stepNumber}.jsonl`;
  landed.push({ path, rows, job, time: stepNumber });
  return landed.at(-1);
}

/** Puts the file in its place, and gives a frame of it. */
export function land({ path, rows, time }, state) {
  writeFileSync(path, rows.map((row) => `${JSON.stringify(toRow(state.columns, row))}\n`).join(''));
  utimesSync(path, time, time);
  return dataset(path, { schema: toSchema(writable(state)) }).read();
}

const hasChanged = ({ loadedFiles }, { path, time }) => path in loadedFiles && loadedFiles[path] !== time;

export function refusalOfFile(state, file, { changedFiles }) {
  return hasChanged(state, file) && !changedFiles
    ? new Refusal('INVALID_DATA', 'the file has changed')
    : undefined;
}

/** Whether the job loads the file, which the state then remembers. */
export function loads(state, file, options) {
  const refusal = refusalOfFile(state, file, options);
  if (refusal) throw refusal;

  const isReloaded = hasChanged(state, file) && options.changedFiles === 'reload';
  if (file.path in state.loadedFiles && !isReloaded) return false;
  state.loadedFiles[file.path] = file.time;
  return true;
}

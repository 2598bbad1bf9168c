// The options `validate` and `deadLetter`, and their model.
import { dataset } from '../../../src/index.ts';
import { Refusal } from '../state.ts';

const REFUSED_SEQ = 5;

/** A Standard Schema that refuses some rows and changes the others. No alter renames or converts `seq`. */
export const validate = {
  '~standard': {
    version: 1,
    vendor: 'model',
    validate: (row) =>
      row.seq === REFUSED_SEQ
        ? { issues: [{ message: 'refused' }] }
        : { value: { ...row, seq: row.seq + 1 } },
  },
};

/** The rows that a job with these options goes on with. */
export function validated(rows, options) {
  if (!options.validate) return rows;
  return rows
    .filter(({ seq }) => Number(seq) !== REFUSED_SEQ)
    .map((row) => ({ ...row, seq: String(Number(row.seq) + 1) }));
}

export const deadLetterFor = ({ url }, maxRows) => ({ to: dataset(`${url}-rejects`), maxRows });

/** The refusal that so many bad rows lead to, if any. */
export function refusalOf(count, { deadLetter }) {
  if (count <= (deadLetter?.maxRows ?? 0)) return undefined;
  return new Refusal(deadLetter ? 'LIMIT_EXCEEDED' : 'INVALID_DATA', `${count} rows are bad`);
}

// A step that drops or changes columns must keep their values out of dead letters, errors and warnings too. Those
// come from below the step, where a row still has every column, so the step passes them through here.

import { LakesinkError, quote } from '../core/error.ts';
import { membersOf } from '../schema/json-values.ts';
import { type Batch, reshape } from './batch.ts';
import type { BatchSource, Problem, Rejection, Scan, ScanRequest } from './source.ts';

/** What a step does with the columns of its input. */
export interface Step {
  /** As messages name it, such as `drop`. */
  readonly method: string;
  /** A column's name in the result, or `undefined` if its values may not reach the result as they are. */
  toOutput(name: string): string | undefined;
}

/** Scans the input of a step, without the values that the step hides. */
export async function scanHiding(
  source: Pick<BatchSource, 'scan'>,
  request: ScanRequest,
  step: Step,
): Promise<Scan> {
  const scan = await scanReporting(
    source,
    request,
    (rejection) => hideInRejection(rejection, step),
    (error) => hideInError(error, step),
  );

  const warnings: string[] = [];
  function passOnWarnings(): void {
    for (const warning of scan.warnings?.slice(warnings.length) ?? []) warnings.push(maskQuoted(warning));
  }
  passOnWarnings();

  async function* batches(): AsyncIterable<Batch> {
    for await (const batch of scan.batches) yield reshape(batch, { recordOf: undefined });
    passOnWarnings();
  }
  return { ...scan, batches: batches(), warnings };
}

/** Scans the input of a step that only renames. It reports columns by their new names, which a later step may hide. */
export async function scanRenaming(source: BatchSource, request: ScanRequest, step: Step): Promise<Scan> {
  return scanReporting(
    source,
    request,
    (rejection) => ({
      ...rejection,
      column: rejection.column && step.toOutput(rejection.column),
      asJson: () => shownJson(rejection, step),
    }),
    (error) => renameInError(error, step),
  );
}

export function renameInError(error: unknown, step: Step): unknown {
  if (!(error instanceof LakesinkError) || error.details.column === undefined) return error;
  const column = step.toOutput(error.details.column);
  return column === error.details.column ? error : restated(error, error.message, column);
}

/** Passes the scan's rejections and errors through these functions. */
async function scanReporting(
  source: Pick<BatchSource, 'scan'>,
  request: ScanRequest,
  mapRejection: (rejection: Rejection) => Rejection,
  mapError: (error: unknown) => unknown,
): Promise<Scan> {
  const { reject } = request;
  const scan = await source
    .scan({ ...request, reject: reject && ((rejection) => reject(mapRejection(rejection))) })
    .catch((error: unknown) => Promise.reject(mapError(error)));

  async function* batches(): AsyncIterable<Batch> {
    try {
      yield* scan.batches;
    } catch (error) {
      throw mapError(error);
    }
  }
  return { ...scan, batches: batches() };
}

function hideInRejection(rejection: Rejection, step: Step): Rejection {
  const record = shownJson(rejection, step);
  const reason = shownReason(rejection, step);
  return { ...rejection, record, asJson: undefined, reason: record === '' ? withNote(reason, step) : reason };
}

/** Only an error about a row, a column of a file, or a CSV file's layout can quote a value. */
export function hideInError(error: unknown, step: Step): unknown {
  if (!(error instanceof LakesinkError) || error.code === 'INVALID_OPTION') return error;
  const { file, position, column, option } = error.details;
  if (column !== undefined && step.toOutput(column) !== undefined) return error;

  let { message } = error;
  if (column !== undefined && position !== undefined) {
    const place = /^In (?:line|row) \d+/.exec(message)?.[0] ?? `In row ${position}`;
    message = `${place}${file ? ` of ${file}` : ''}: ${misfitReason(column, step)}`;
  } else if (position !== undefined || (file !== undefined && (column || option?.startsWith('csv.')))) {
    const masked = (file ? message.split(file) : [message]).map(maskQuoted).join(file);
    message = masked === message ? message : withNote(masked, step);
  }
  return message === error.message ? error : restated(error, message, column);
}

/** A copy of the error with another message and column. It has no `cause`, which could hold the values too. */
function restated(error: LakesinkError, message: string, column: string | undefined): LakesinkError {
  const { code, details, retryable, suggestions } = error;
  return new LakesinkError(code, message, { ...details, column, retryable, suggestions });
}

function shownReason({ column, reason }: Problem, step: Step): string {
  if (column !== undefined) return step.toOutput(column) === undefined ? misfitReason(column, step) : reason;
  return maskQuoted(reason);
}

function misfitReason(column: string, step: Step): string {
  return withNote(`a value does not fit column ${quote(column)}. Correct it, or the source's schema.`, step);
}

const NOTE = 'Values are left out here';

function withNote(text: string, { method }: Step): string {
  return text.includes(NOTE)
    ? text
    : `${text} ${NOTE}, since ${method} may hide them. To see them, read without it.`;
}

const LITERAL = /(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`)/.source;
const TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z?/.source;

/**
 * Matches the values in a message: lists, quoted text and times. It captures what is quoted but may be shown, which is
 * an option such as `{ dialect: 'spark' }`, or a column's name.
 */
const QUOTED = new RegExp(
  String.raw`(\{ \w+: [^{}]* \}|\b[Cc]olumn ${LITERAL})|\[ .* \]|${LITERAL}|${TIME}`,
  'g',
);

function maskQuoted(text: string): string {
  return text.replace(QUOTED, (_, kept) => kept ?? "'…'");
}

/** The columns that the step shows, under their new names. It is '' if there are none, or the row is malformed. */
function shownJson({ record, asJson }: Rejection, { toOutput }: Step): string {
  const members = membersOf(asJson?.() ?? record).flatMap(([name, json]) => {
    const output = toOutput(name);
    return output === undefined ? [] : `${JSON.stringify(output)}:${json}`;
  });
  return members.length === 0 ? '' : `{${members.join(',')}}`;
}

import type { Command } from 'commander';
import type { ErrorDetails, LakesinkError, Suggestion } from '../core/error.ts';

const INPUT = '--input-';

/** Errors name the library's options. This says which of the command's flags set them. */
export function flagHint(command: Command, { details, suggestions }: LakesinkError): string | undefined {
  if (suggestions.some(({ option, values }) => option === 'where' && values?.[0] === 'is null')) {
    return `For null, give the condition ${shellWord(`${details.column} is null`)}.`;
  }
  if (command.name() === 'write' && suggestions.some(({ option }) => option === 'files')) {
    return "On the command line, give a pattern in quotes as the input, such as 'in/**/*.csv'.";
  }
  if (details.option === 'csv' && suggestions[0]?.option === 'format') return misplacedCsvHint(command);

  // The option at fault needs a hint only if its flag is spelled differently, as with `maxPartitions`.
  const { option = '' } = details;
  const needsHint = /[A-Z.]/.test(option) && !suggestions.some((other) => other.option === option);
  const options = needsHint ? [{ option }, ...suggestions] : suggestions;
  const flags = new Set(options.flatMap((suggestion) => suggestedFlag(command, suggestion, details) ?? []));
  return flags.size > 0 ? `On the command line, see ${[...flags].join(', ')}.` : undefined;
}

/** Values are shown for `mode`, `schema`, `unixTime`, `json.rows` and the CSV options. */
function suggestedFlag(command: Command, suggestion: Suggestion, details: ErrorDetails): string | undefined {
  const { option, values = [] } = suggestion;
  if (option === 'types' && values.length > 0) return `lakesink alter --types ${forColumn(details, values)}`;

  const isCsv = option.startsWith('csv.');
  const isForInput = isCsv || (option === 'format' && details.file !== undefined);
  const flag = flagOf(command, isCsv ? option.slice('csv.'.length) : option, isForInput);
  if (!flag || values.length === 0 || values[0] === true) return flag;

  if (option === 'schema') return `${flag} ${forColumn(details, values)}`;
  if (option === 'unixTime') return `${flag} ${forColumn(details, values.slice(0, 1))}`;
  if (values[0] === false) return negated(flag);
  return isCsv || option === 'json.rows' || option === 'mode'
    ? `${flag} ${values.map((value) => shellWord(String(value))).join(' or ')}`
    : flag;
}

function forColumn({ column }: ErrorDetails, values: readonly unknown[]): string {
  return values.map((value) => shellWord(`${column}:${value}`)).join(' or ');
}

/** Says what a call that Commander refused with this error code probably meant. */
export function usageHint(command: Command, code: string, args: readonly string[]): string | undefined {
  if (code === 'commander.excessArguments' && command.name() === 'sql')
    return 'Name the engine with a flag: --engine spark.';
  if (code !== 'commander.unknownOption') return undefined;

  const flags = args.filter((arg) => arg.startsWith('--')).map((arg) => arg.split('=')[0]);
  const unknown = flags.find((flag) => !hasFlag(command, flag)) ?? '';
  const forInput = unknown.replace(/^--(no-)?/, '--$1input-');
  if (hasFlag(command, forInput)) return `To describe the input, use ${forInput}.`;
  const plain = unknown.replace(/^--(no-)?input-/, '--$1');
  return hasFlag(command, plain) ? `In ${command.name()}, the flag is ${plain}.` : undefined;
}

/**
 * Quotes text as one word of a shell command, which a user may paste. Text that is only punctuation, such as `,`, is
 * quoted too, so that it is not taken for part of the sentence around it.
 */
export function shellWord(text: string): string {
  const isPlain = /^[\w@:/.,=-]+$/.test(text) && /\w/.test(text);
  return isPlain ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** In `write`, `--delimiter` describes the output, but users often mean it for the input. */
function misplacedCsvHint(command: Command): string {
  const isGiven = (name: string): boolean => command.getOptionValueSource(name) === 'cli';
  const meant = ['header', 'delimiter', 'dialect', 'nullValue'].filter(isGiven).map((name) => {
    const flag = flagOf(command, name, true) ?? '';
    return command.getOptionValue(name) === false ? negated(flag) : flag;
  });
  const forInput = meant.length > 0 ? ` To describe the input, use ${meant.join(', ')}.` : '';
  return `On the command line, see --format.${forInput}`;
}

function flagOf(command: Command, option: string, isForInput: boolean): string | undefined {
  const name = option.replace(/\.?[A-Z]|\./g, (start) => `-${start.replace('.', '').toLowerCase()}`);
  const candidates = isForInput ? [INPUT + name, `--${name}`] : [`--${name}`, INPUT + name];
  return candidates.find((flag) => hasFlag(command, flag));
}

function hasFlag(command: Command, flag: string): boolean {
  return command.options.some((option) => option.long === flag);
}

function negated(flag: string): string {
  return flag.replace('--', '--no-');
}

import type { Command, CommanderError } from 'commander';

const SCHEMA_ENTRY = /schema: \{ '?(.+?)'?: '([^']+)' \}/;
const CSV_SETTING = /csv: \{ (\w+): '?([^']*?)'? \}(?: or '([^']+)')?/g;
/** An option as the library's messages name it: `maxPartitions`, `csv.encoding`, `Set mode`, `Give format`. */
const OPTION = /\b(csv\.|Give (?=format:)|[Ss]et (?!csv)|with )?([a-z]\w*(?:\.[a-z]\w*)?)/g;
const QUOTED = /(?<!\w)'(?:[^'\\]|\\.)*'/g;
const INPUT = '--input-';

/** Errors name the library's options. This says which of a command's flags those are. */
export function flagHint(command: Command, message: string): string | undefined {
  if (/'null' does not fit its type/i.test(message))
    return 'For null, leave the value empty: --where column=';
  if (message.startsWith('The option csv does not apply')) return misplacedCsvHint(command);

  const flags = new Set<string>();
  const entry = SCHEMA_ENTRY.exec(message);
  if (entry && hasFlag(command, '--schema')) flags.add(`--schema ${shellWord(`${entry[1]}:${entry[2]}`)}`);

  for (const [, lead, name] of message.replace(CSV_SETTING, '').replace(QUOTED, '').matchAll(OPTION)) {
    const flag = (lead || /[A-Z]/.test(name)) && flagOf(command, name, !/^[Ss]et |^with /.test(lead));
    if (flag) flags.add(flag);
  }
  for (const [, name, ...values] of message.matchAll(CSV_SETTING)) {
    const flag = flagOf(command, name, true);
    if (flag) flags.add(withValues(flag, values));
  }
  return flags.size > 0 ? `On the command line, see ${[...flags].join(', ')}.` : undefined;
}

/** What a call that could not be parsed probably meant. */
export function usageHint(command: Command, { code, message }: CommanderError): string | undefined {
  if (code === 'commander.excessArguments') {
    if (command.name() === 'write')
      return 'Give one input. To write several files as one job, give their folder.';
    if (command.name() === 'sql') return 'Name the engine with a flag: --engine spark.';
  }
  const name = /unknown option '--([\w-]+)/.exec(message)?.[1];
  return name && hasFlag(command, INPUT + name) ? `To describe the input, use ${INPUT}${name}.` : undefined;
}

/** Text as one word of a shell's command, which a user may paste. */
export function shellWord(text: string): string {
  return /^[\w@:/.,=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** In `write`, `--delimiter` describes the output, and is easily given for the input. */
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
  const name = option.replace(/\.?[A-Z]|\./g, (mark) => `-${mark.replace('.', '').toLowerCase()}`);
  const candidates = isForInput ? [INPUT + name, `--${name}`] : [`--${name}`, INPUT + name];
  return candidates.find((flag) => hasFlag(command, flag));
}

function hasFlag(command: Command, flag: string): boolean {
  return command.options.some((option) => option.long === flag);
}

function withValues(flag: string, values: readonly (string | undefined)[]): string {
  if (values[0] === 'true') return flag;
  if (values[0] === 'false') return negated(flag);
  const words = values
    .filter((value) => value !== undefined)
    .map((value) => shellWord(value.replaceAll('\\\\', '\\')));
  return `${flag} ${words.join(' or ')}`;
}

function negated(flag: string): string {
  return flag.replace('--', '--no-');
}

import type { Command } from 'commander';

/** An option as the library's messages name it: `maxPartitions`, `csv.dateFormat`, `csv: { header`, `Set mode`. */
const OPTION = /\b(csv(?:\.|: \{ )|[Ss]et |with )?([a-z]\w*(?:\.[a-z]\w*)?)/g;
const SCHEMA_ENTRY = /schema: \{ '?(.+?)'?: '([^']+)' \}/;
const QUOTED = /(?<!\w)'(?:[^'\\]|\\.)*'/g;

/** Errors name the library's options. This says which of a command's flags those are. */
export function flagHint(command: Command, message: string): string | undefined {
  const known = new Set(command.options.map((option) => option.long?.replace('--no-', '--')));
  const flags = new Set<string>();

  const entry = SCHEMA_ENTRY.exec(message);
  if (entry && known.has('--schema')) flags.add(`--schema '${entry[1]}:${entry[2]}'`);

  for (const [, lead, name] of message.replace(QUOTED, '').matchAll(OPTION)) {
    if (!lead && !/[A-Z]/.test(name)) continue;
    const flag = name.replace(/\.?[A-Z]|\./g, (mark) => `-${mark.replace('.', '').toLowerCase()}`);
    for (const candidate of [`--input-${flag}`, `--${flag}`]) if (known.has(candidate)) flags.add(candidate);
  }
  return flags.size > 0 ? `On the command line, see ${[...flags].join(', ')}.` : undefined;
}

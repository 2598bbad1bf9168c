import { dataset } from '../api/dataset.ts';
import { printable } from '../api/frame/printable.ts';
import type { LakesinkCommand, SharedFlags } from './flags.ts';
import { print, printJson, sizeText } from './output.ts';

export function addDescribeCommand(program: LakesinkCommand): void {
  program
    .command('describe <url>')
    .description("print a dataset's size, properties and offsets, and what upkeep it needs")
    .externalRootsFlag()
    .jsonFlag()
    .action(describe);
}

async function describe(url: string, { json, externalRoots }: SharedFlags): Promise<void> {
  const description = await dataset(url, { externalRoots }).describe();
  if (json) return printJson(description);

  const { format, version, rows, files, smallFiles, bytes, sortBy, properties, offsets, advice } =
    description;
  const count = (number: number): string => number.toLocaleString('en-US');
  const lines: [string, string | undefined][] = [
    ['format', format],
    ['version', String(version)],
    ['rows', rows === undefined ? undefined : count(rows)],
    ['files', count(files)],
    ['small files', count(smallFiles)],
    ['size', sizeText(bytes)],
    ['sorted by', sortBy?.join(', ')],
    ...Object.entries(properties).map(([name, value]): [string, string] => ['property', `${name}=${value}`]),
    ...Object.entries(offsets).map(([stream, offset]): [string, string] => ['offset', `${stream}=${offset}`]),
    ...advice.map((sentence): [string, string] => ['advice', sentence]),
  ];
  for (const [label, value] of lines) {
    if (value !== undefined) await print(`${label.padEnd(13)}${printable(value)}\n`);
  }
}

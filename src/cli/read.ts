import { type Command, Option } from 'commander';
import { dataset, type ReadOptions } from '../api/dataset.ts';
import { type DataFrame, sourceOf } from '../api/frame/data-frame.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import type { FileFormat } from '../formats/options.ts';
import { loadEncoder } from '../workers/encoder.ts';
import {
  addReadingFlags,
  examples,
  type ReadingFlags,
  readingOptions,
  schemaFlag,
  whereFlag,
} from './flags.ts';
import { counted, print, printData, tell } from './output.ts';
import { parseColumns, parseCount } from './values.ts';

interface ReadFlags extends ReadingFlags, ReadOptions {
  readonly output: 'table' | 'csv' | 'json';
  readonly truncate: boolean;
}

const TABLE_ROWS = 20;

const EXAMPLES = examples(
  'lakesink read out --where Year=2012',
  "lakesink read out --where Country=China --where Country=Russia --where 'Gold>=1'",
  'lakesink read out --where Country= --columns Athlete      (an empty value is null)',
  'lakesink read s3://lake/events --where dt=2024-03-01 --output csv > day.csv',
);

export function addReadCommand(program: Command): void {
  const command = program
    .command('read')
    .description('print the rows of a dataset, a partition folder or a file')
    .argument('<url>')
    .addOption(whereFlag('keep rows by =, !=, <, <=, > or >='))
    .option('--columns <names>', 'only these, in this order', parseColumns)
    .option('--limit <n>', 'stop after this many rows', parseCount)
    .addOption(
      new Option('--output <form>', `a table of the first ${TABLE_ROWS} rows and the count, or every row`)
        .choices(['table', 'csv', 'json'])
        .default('table'),
    )
    .addOption(
      new Option('--json', 'the same as --output json, which is JSON Lines').implies({ output: 'json' }),
    )
    .option('--no-truncate', 'show long values whole in the table')
    .option('--escape-formulas', 'keep the text of --output csv from running in a spreadsheet')
    .addHelpText('after', EXAMPLES)
    .action(read);

  addReadingFlags(command.optionsGroup('For files that no journal describes:').addOption(schemaFlag()));
}

async function read(url: string, { escapeFormulas, ...flags }: ReadFlags): Promise<void> {
  const { where, columns, limit, output, truncate, format } = flags;
  const frame = dataset(url, readingOptions(flags)).read({ where, columns, limit });
  if (output !== 'table')
    return printEveryRow(frame, { name: output, compression: 'none', csv: { escapeFormulas } });

  await frame.show({ n: TABLE_ROWS, truncate });
  await print(`${counted(await frame.count(), 'row')}\n`);
  if (format === 'csv' || format === 'json') {
    tell(
      `--format describes the files that are read. To print every row in that form, add --output ${format}.`,
    );
  }
}

/** Through the encoders that write files, so that longs, decimals and microseconds come out exact. */
async function printEveryRow(frame: DataFrame, format: FileFormat): Promise<void> {
  const source = sourceOf(frame);
  try {
    const { schema, batches } = await source.scan({});
    const encoder = await loadEncoder({ schema, format });
    const file = encoder.startFile();
    const rows = new ByteBuffer();

    for await (const batch of batches) {
      rows.length = 0;
      encoder.encodeRows(batch, rows, new Uint32Array(batch.length));
      await printData(Buffer.concat(await file.write(rows.contents(), batch.length)));
    }
    await printData(Buffer.concat(await file.end()));
  } finally {
    await source.close();
  }
}

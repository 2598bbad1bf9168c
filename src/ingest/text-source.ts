import { Readable } from 'node:stream';
import { types } from 'node:util';
import type { BatchSource, Scan, ScanRequest } from '../batch/source.ts';
import { ignore } from '../core/async.ts';
import { quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import type { InputFile } from '../formats/format.ts';
import { openJson } from '../formats/json/records.ts';
import type { CsvOptions, JsonOptions } from '../formats/options.ts';
import type { Rereadable, TextNotes } from '../formats/text/chunks.ts';
import { type Input, withInput } from '../formats/text/input.ts';
import type { Records } from '../formats/text/records.ts';
import { readBatches } from '../formats/text/row-reader.ts';
import { openUserCsv, type UserText } from './csv/layout.ts';
import { divideText } from './divide-text.ts';
import { type Divide, divisible } from './splits.ts';
import { InferredRowReader, type ReadPlan } from './types/inferred-reader.ts';
import { PLAIN, type ValueFormat } from './types/local-values.ts';
import { SchemaInference } from './types/schema-inference.ts';

export interface TextFormat {
  readonly name: 'csv' | 'json';
  readonly csv: CsvOptions;
  readonly json?: JsonOptions;
  /** Whether the file is one of a pattern's or a folder's, so that the options were not given for it alone. */
  readonly isListed?: boolean;
}

/** The rows of a user's CSV or JSON file, which no dataset describes. */
export function textSource(input: InputFile | ByteStream, format: TextFormat): BatchSource {
  if ('read' in input) return { scan: (request) => scan(input, format, request), close: async () => {} };

  const stream = new ReplayableStream(input);
  return {
    async scan(request) {
      stream.claim();
      return scan(stream, format, request);
    },
    close: () => stream.close(),
  };
}

/** Reads as much of the file as it takes to infer the types, and then reads it again from the start for its rows. */
async function scan(
  file: InputFile | ReplayableStream,
  { name, csv, json, isListed = false }: TextFormat,
  request: ScanRequest,
): Promise<Scan> {
  const skipFooter = name === 'csv' ? csv.skipFooter : undefined;
  const notes: TextNotes = {};
  const options = { encoding: csv.encoding, skipFooter, notes, signal: request.signal };
  const isStream = file instanceof ReplayableStream;

  const { reading, warnings, reopen, syntax, misreadings } = await withInput(file, options, async (input) => {
    const text =
      name === 'csv' ? await openUserCsv(input, csv, request, isListed) : await openJsonText(input, json);
    return { ...text, ...(await planReading(text.records, text.valueFormat, request, isStream)) };
  });

  // The first pass reaches the end of only a short file. For a longer one, the warnings grow when its rows end.
  function addWarnings(): void {
    warnings.push(...misreadings(notes).filter((warning) => !warnings.includes(warning)));
  }
  async function* thenWarn<T>(items: AsyncIterable<T>): AsyncGenerator<T> {
    yield* items;
    addWarnings();
  }
  addWarnings();

  const open = async (input: Input): Promise<InferredRowReader> =>
    new InferredRowReader(await reopen(input), reading);
  const batches = thenWarn(readBatches(file, options, open));
  const scanned = { schema: reading.schema, batches, warnings };
  // Reading ahead in a stream would hold back its rows while it waits for more.
  if (isStream || !syntax) return scanned;

  const divide: Divide = (threads) => {
    threads.expect(file.size);
    return thenWarn(divideText(file, options, syntax, open, threads));
  };
  return { ...scanned, batches: divisible(batches, divide) };
}

async function openJsonText(input: Input, json: JsonOptions | undefined): Promise<UserText> {
  const records = await openJson(input, json);
  return {
    records,
    valueFormat: PLAIN,
    reopen: (again) => openJson(again, json),
    syntax: records.form === 'lines' ? 'json' : undefined,
    misreadings: () => [],
  };
}

async function planReading(
  records: Records,
  valueFormat: ValueFormat,
  request: ScanRequest,
  isStream: boolean,
): Promise<{ reading: ReadPlan; warnings: string[] }> {
  const inference = new SchemaInference(valueFormat, request);
  let isWhole = await inference.takeSample(records);

  if (!isWhole && !isStream) {
    const isSampleEnough = request.mayGuess || inference.knowsAllTypes(records);
    if (!isSampleEnough || inference.plans(false).some((plan) => plan.needsMoreValues)) {
      isWhole = await inference.takeRest(records);
    }
  }
  if (!isWhole && !records.hasAllNames && (isStream || request.closed)) inference.expectDeclared(records);

  const plans = inference.plans(isWhole);
  const isGuess = !isWhole && !isStream && request.mayGuess;
  const reading = { plans, schema: plans.map((plan) => plan.field), request, isGuess };
  return { reading, warnings: inference.warnings(plans) };
}

/** Bytes that can be read only once, such as standard input. */
export interface ByteStream {
  readonly url: string;
  readonly chunks: AsyncIterable<Uint8Array>;
}

/** Lets a stream be read twice. The chunks that the first pass takes as a sample are kept for the second. */
class ReplayableStream implements Rereadable {
  readonly url: string;
  readonly #chunks: AsyncIterable<Uint8Array>;
  #iterator: AsyncIterator<Uint8Array> | undefined;
  /** These are promises, since the first pass may end while a chunk is still awaited. */
  readonly #kept: Promise<Uint8Array | undefined>[] = [];
  #passes = 0;
  #isClaimed = false;
  #isWaiting = false;

  constructor({ url, chunks }: ByteStream) {
    this.url = url;
    this.#chunks = chunks;
  }

  claim(): void {
    if (this.#isClaimed) {
      throw invalidOption(
        `${this.url} is a stream that has been read already. Collect its rows once, or read it from a file.`,
        { file: this.url },
      );
    }
    this.#isClaimed = true;
  }

  async *read(): AsyncGenerator<Uint8Array> {
    const pass = ++this.#passes;
    while (pass === this.#passes) {
      const next = (pass > 1 && this.#kept.shift()) || this.#pull();
      if (pass === 1) this.#kept.push(next);
      const chunk = await next;
      if (chunk === undefined) return;
      yield chunk;
    }
  }

  async #pull(): Promise<Uint8Array | undefined> {
    this.#iterator ??= this.#chunks[Symbol.asyncIterator]();
    this.#isWaiting = true;
    const next = await this.#iterator.next().finally(() => {
      this.#isWaiting = false;
    });
    if (next.done) return undefined;
    if (!types.isUint8Array(next.value)) {
      throw invalidOption(
        `${this.url} must give bytes, not ${quote(next.value)}. Open the stream with no encoding, or for rows leave format out.`,
        { file: this.url },
      );
    }
    // The chunk is copied, since a source may fill the same buffer again.
    return Buffer.from(next.value);
  }

  async close(): Promise<void> {
    this.#isClaimed = true;
    this.#kept.length = 0;
    if (this.#chunks instanceof Readable) this.#chunks.destroy();

    this.#iterator ??= this.#chunks[Symbol.asyncIterator]();
    const closed = this.#iterator.return?.().catch(ignore);
    // A generator that waits for input ends only once it gets some.
    if (!this.#isWaiting) await closed;
  }
}

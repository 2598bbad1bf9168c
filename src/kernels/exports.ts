/** An offset in the kernels' memory. */
export type Address = number;

/** A boolean, as WebAssembly takes and returns it. */
type Flag = 0 | 1;

/** The first arguments of a kernel that takes a column's values, as `assembly/items.ts` describes them. */
type Values = [items: Address, count: number, width: number];
type HashTable = [slots: Address, slotBits: number];
type Output = [out: Address, limit: Address];

/** What `assembly/index.ts` exports. Each function is described where it is defined. */
export interface Exports {
  readonly firstFreeAddress: { readonly value: Address };

  snappyCompress(start: Address, end: Address, ...output: Output): Address;
  snappyDecompress(start: Address, end: Address, ...output: Output): Flag;

  readCsv(writer: Address, start: Address, end: Address, delimiter: number, escaper: number): Flag;
  readJsonLines(writer: Address, start: Address, end: Address, names: Address): Flag;

  findRows(start: Address, end: Address, rowCount: number, cursors: Address): void;
  unpackColumn(
    cursors: Address,
    rowCount: number,
    rowsEnd: Address,
    width: number,
    definitions: Address,
    items: Address,
  ): number;
  packRows(
    sources: Address,
    sourcesEnd: Address,
    rowCount: number,
    ends: Address,
    slices: Address,
    ...output: Output
  ): Flag;
  totalLength(slices: Address, count: number): number;

  countSampledDuplicates(...args: [...Values, ...HashTable, samples: number]): number;
  buildDictionary(
    ...args: [
      ...Values,
      ...HashTable,
      entries: Address,
      maxEntries: number,
      maxBytes: number,
      indices: Address,
    ]
  ): number;

  readPlain(start: Address, end: Address, ...values: Values): Address;
  readFlags(start: Address, end: Address, out: Address, count: number): number;
  readIndexed(
    start: Address,
    end: Address,
    ...args: [...Values, entries: Address, entryCount: number, indices: Address]
  ): Flag;

  writePlain(...args: [...Values, ...Output]): Address;
  writeLevels(levels: Address, count: number, bits: number, ...output: Output): Address;
  writeIndices(indices: Address, count: number, bits: number, ...output: Output): Address;

  integerMinMax(...args: [...Values, out: Address]): void;
  floatMinMax(...args: [...Values, out: Address]): void;
  bytesMinMax(...args: [...Values, isSigned: Flag, out: Address]): void;
}

// The constants of parquet.thrift and of Thrift's compact protocol, and our own limits on what a file may claim.

export const MAGIC = Buffer.from('PAR1');

export const WRITER = 'lakesink';

/** In the form that parquet-java parses. Raise the number whenever a fault in the encoder's output is fixed. */
export const CREATED_BY = `${WRITER} version 2`;

export const Thrift = {
  STOP: 0,
  TRUE: 1,
  FALSE: 2,
  BYTE: 3,
  I16: 4,
  I32: 5,
  I64: 6,
  DOUBLE: 7,
  BINARY: 8,
  LIST: 9,
  SET: 10,
  STRUCT: 12,
} as const;

export const MAX_VARINT_BYTES = 10;

export const Physical = {
  BOOLEAN: 0,
  INT32: 1,
  INT64: 2,
  INT96: 3,
  FLOAT: 4,
  DOUBLE: 5,
  BYTE_ARRAY: 6,
  FIXED_LEN_BYTE_ARRAY: 7,
} as const;

export const Repetition = { REQUIRED: 0, OPTIONAL: 1, REPEATED: 2 } as const;

/** ConvertedType, the deprecated annotation of what a column's bytes mean. */
export const Converted = {
  UTF8: 0,
  MAP: 1,
  MAP_KEY_VALUE: 2,
  LIST: 3,
  ENUM: 4,
  DECIMAL: 5,
  DATE: 6,
  TIME_MILLIS: 7,
  TIME_MICROS: 8,
  TIMESTAMP_MILLIS: 9,
  TIMESTAMP_MICROS: 10,
  UINT_8: 11,
  UINT_16: 12,
  UINT_32: 13,
  UINT_64: 14,
  INT_8: 15,
  INT_16: 16,
  JSON: 19,
  BSON: 20,
  INTERVAL: 21,
} as const;

/** The field ids of the LogicalType union, which replaces ConvertedType. */
export const Logical = {
  STRING: 1,
  MAP: 2,
  LIST: 3,
  ENUM: 4,
  DECIMAL: 5,
  DATE: 6,
  TIME: 7,
  TIMESTAMP: 8,
  INTEGER: 10,
  UNKNOWN: 11,
  JSON: 12,
  BSON: 13,
  UUID: 14,
  FLOAT16: 15,
  VARIANT: 16,
} as const;

export const TimeUnit = { MILLIS: 1, MICROS: 2, NANOS: 3 } as const;

/** An INT96 timestamp counts its days as Julian days. */
export const JULIAN_DAY_OF_1970 = 2_440_588;

export const Encoding = {
  PLAIN: 0,
  PLAIN_DICTIONARY: 2,
  RLE: 3,
  DELTA_BINARY_PACKED: 5,
  DELTA_LENGTH_BYTE_ARRAY: 6,
  DELTA_BYTE_ARRAY: 7,
  RLE_DICTIONARY: 8,
  BYTE_STREAM_SPLIT: 9,
} as const;

export const PageType = { DATA: 0, DICTIONARY: 2, DATA_V2: 3 } as const;

/** Each codec's index is its number in a file. */
export const CODECS = ['none', 'snappy', 'gzip', 'lzo', 'brotli', 'lz4', 'zstd', 'lz4_raw'] as const;

/** How many bits a level or dictionary index up to `max` takes. */
export function bitWidth(max: number): number {
  return 32 - Math.clz32(max);
}

// The limits below are ours, not the format's. A file that claims more is refused before memory is allocated.

export const MAX_FOOTER_BYTES = 64 * 1024 * 1024;

/** Applies before and after decompression. DuckDB's pages, the largest in common use, are just over 100 MB. */
export const MAX_PAGE_BYTES = 256 * 1024 * 1024;

/**
 * For the decoded pages that a read holds of all its columns at once. A small file of DuckDB's can take 100 MB for each
 * column of long, repetitive text. A large file may take a multiple of its size.
 */
export const MAX_HELD_BYTES = 2048 * 1024 * 1024;
export const MAX_HELD_RATIO = 100;

export const MAX_PAGE_HEADER_BYTES = 16 * 1024 * 1024;

/** For a dictionary or a delta-encoded page, which are decoded whole. */
export const MAX_PAGE_VALUES = 16 * 1024 * 1024;

/** Counts the columns and all their nested fields. */
export const MAX_SCHEMA_ELEMENTS = 200_000;

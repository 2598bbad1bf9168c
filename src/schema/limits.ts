/** The most bytes that one row may take, in an input file or once encoded. */
export const MAX_RECORD_BYTES = 32 * 1024 * 1024;

/** The most columns in a schema, and the most fields in a struct. */
export const MAX_COLUMNS = 10_000;

/** The most levels of arrays, structs and maps inside one column. */
export const MAX_NESTING = 32;

/** A `json` value is one string to every engine, so it may nest deeper than a column's type. */
export const MAX_JSON_NESTING = 500;

/** The most levels in a row object: its own, those of a column's type, and those of a `json` value inside that. */
export const MAX_ROW_NESTING = 1 + MAX_NESTING + MAX_JSON_NESTING;

export const MAX_DECIMAL_PRECISION = 38;

/** How many rows are sampled to infer the types of a source that can be read only once. */
export const INFERENCE_ROWS = 10_000;

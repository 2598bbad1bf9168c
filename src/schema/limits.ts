/** The most bytes that one row may take, in an input file or once encoded. */
export const MAX_RECORD_BYTES = 32 * 1024 * 1024;

/** The most columns in a schema, and the most fields in a struct. */
export const MAX_COLUMNS = 10_000;

/** The most levels of arrays, structs and maps inside one column. */
export const MAX_NESTING = 32;

export const MAX_DECIMAL_PRECISION = 38;

/** How many rows are sampled to infer the types of a source that can be read only once. */
export const INFERENCE_ROWS = 10_000;

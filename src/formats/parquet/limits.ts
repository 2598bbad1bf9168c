export const MAX_FOOTER_BYTES = 64 * 1024 * 1024;

/** Compressed or not. DuckDB's pages, the largest in common use, end soon after 100 MB. */
export const MAX_PAGE_BYTES = 256 * 1024 * 1024;

export const MAX_PAGE_HEADER_BYTES = 16 * 1024 * 1024;

/** For a dictionary or a delta-encoded page, which are decoded whole. */
export const MAX_PAGE_VALUES = 16 * 1024 * 1024;

/** Columns and all that is nested in them. */
export const MAX_SCHEMA_ELEMENTS = 200_000;

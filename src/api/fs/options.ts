import { BOOLEAN, checkOptions, type Rules, secret, wholeNumber } from '../../core/options.ts';
import { STORE_RULES, type StoreOptions } from '../../locate/options.ts';

/** The options of `fs.ls`. */
export interface ListOptions extends StoreOptions {
  /** Also list the contents of every subfolder. */
  readonly recursive?: boolean;
  /** Also show `_lakesink/`. */
  readonly all?: boolean;
}

/** The options of `fs.head`. */
export interface HeadOptions extends StoreOptions {
  /** The most bytes to read. Default 65,536. */
  readonly maxBytes?: number;
}

/** The options of `fs.put`. */
export interface PutOptions extends StoreOptions {
  /** Replace a file that is there. */
  readonly overwrite?: boolean;
}

/** The options of `fs.cp`, `fs.mv` and `fs.rm`. */
export interface RecurseOptions extends StoreOptions {
  /** Include everything in a folder. */
  readonly recurse?: boolean;
  /** The same as `recurse`, as `fs.ls` and Node spell it. */
  readonly recursive?: boolean;
}

// An argument passed in a flag's position by mistake may be a URL that holds a key.
const FLAG = secret(BOOLEAN);

export const LIST_RULES: Rules<ListOptions> = { recursive: FLAG, all: FLAG, ...STORE_RULES };
export const HEAD_RULES: Rules<HeadOptions> = { maxBytes: secret(wholeNumber(0)), ...STORE_RULES };
export const PUT_RULES: Rules<PutOptions> = { overwrite: FLAG, ...STORE_RULES };
export const RECURSE_RULES: Rules<RecurseOptions> = { recurse: FLAG, recursive: FLAG, ...STORE_RULES };

/**
 * Checks and merges a call's options. `last` is an object of options or, as in dbutils, the bare value of the first
 * option in `rules`. `more` holds the store options that may follow a bare value.
 */
export function readOptions<Options extends StoreOptions>(
  call: string,
  rules: Rules<Options>,
  last: unknown = {},
  more: StoreOptions = {},
): Options {
  const given = typeof last === 'object' ? last : { [Object.keys(rules)[0]]: last };
  checkOptions(call, given, rules);
  checkOptions(call, more, STORE_RULES);
  return { ...given, ...more } as Options;
}

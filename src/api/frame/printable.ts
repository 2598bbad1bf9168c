const NAMED_ESCAPES = new Map([
  ['\n', '\\n'],
  ['\r', '\\r'],
  ['\t', '\\t'],
  ['\f', '\\f'],
  ['\b', '\\b'],
  ['\v', '\\v'],
  ['\x07', '\\a'],
]);

// Control characters, line separators, and the marks that reorder the text around them.
const ACTS_ON_TERMINAL = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;

/** Text that a terminal shows and does not obey. The named escapes are Spark's. */
export function printable(text: string): string {
  return text.replace(
    ACTS_ON_TERMINAL,
    (character) =>
      NAMED_ESCAPES.get(character) ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

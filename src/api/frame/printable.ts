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
const TERMINAL_CONTROLS = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;

/** Escapes the characters that a terminal would interpret. The named escapes are the same as Spark's. */
export function printable(text: string): string {
  return text.replace(TERMINAL_CONTROLS, (control) => NAMED_ESCAPES.get(control) ?? unicodeEscape(control));
}

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

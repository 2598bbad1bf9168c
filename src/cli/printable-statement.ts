import { printable, unicodeEscape } from '../api/frame/printable.ts';
import type { SqlEngine } from '../api/sql/index.ts';

/**
 * An equivalent statement without control characters, which a terminal would interpret. Neither engine allows escapes
 * inside a quoted name, so a statement that needs them is wrapped in a string literal, which the engine then executes.
 */
export function printableStatement(engine: SqlEngine, statement: string): string {
  if (![...statement].some(needsEscape)) return statement;

  if (engine === 'spark') {
    return `EXECUTE IMMEDIATE '${escaped(statement.replace(/[\\']/g, '\\$&'), unicodeEscape)}'`;
  }
  return `SELECT * FROM query('${escaped(statement.replaceAll("'", "''"), (character) => `' || chr(${character.charCodeAt(0)}) || '`)}')`;
}

function needsEscape(character: string): boolean {
  return character !== '\n' && printable(character) !== character;
}

function escaped(text: string, spell: (character: string) => string): string {
  return Array.from(text, (character) => (needsEscape(character) ? spell(character) : character)).join('');
}

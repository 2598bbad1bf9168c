import { printable, unicodeEscape } from '../frame/printable.ts';
import type { SqlEngine } from './index.ts';

/**
 * The same statement with no character that a terminal would obey. Neither engine has escapes inside a quoted name,
 * so a statement with such a character is given as a string, which has them, for the engine to run.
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

/** A currency sign, with the letters that stand before some: `$`, `€`, `R$`, `US$`. */
const SIGN = '[A-Z]{0,2}\\p{Sc}';
const SIGN_FIRST = new RegExp(`^(?<before>[(+−-]?)(?<currency>${SIGN})\\s*(?<after>\\S.*)$`, 'u');
const SIGN_LAST = new RegExp(`^(?<before>.*[\\d-])\\s*(?<currency>${SIGN})(?<after>\\)?)$`, 'u');

const LONGEST_MONEY = 100;

export interface Money {
  readonly currency: string;
  readonly amount: string;
}

/** Takes apart a cell that a spreadsheet formatted as money: `$1,234.50`, `($5.00)` or `19,90 €`. */
export function moneyOf(text: string): Money | undefined {
  if (text.length > LONGEST_MONEY || !/\p{Sc}/u.test(text)) return undefined;
  const parts = (SIGN_FIRST.exec(text) ?? SIGN_LAST.exec(text))?.groups;
  if (!parts) return undefined;

  // The accounting format shows zero as a dash.
  const amount = parts.before + parts.after;
  return { currency: parts.currency, amount: amount === '-' ? '0' : amount };
}

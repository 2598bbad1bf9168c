/** For what no job's result can report. Node prints it, and `--disable-warning=<code>` hides it. */
export function warn(code: `LAKESINK_${string}`, message: string): void {
  process.emitWarning(message, { type: 'LakesinkWarning', code });
}

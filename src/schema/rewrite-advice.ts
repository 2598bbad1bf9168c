/** How to change a dataset's types or layout without losing its rows. `setting` is what the new dataset is given. */
export function rewriteAdvice(setting: string): string {
  return (
    `To change the dataset and keep its rows, write its own read() back to it once, with ${setting} and mode ` +
    "'overwrite'. An overwrite from any other source deletes the rows that are there."
  );
}

import pLimit from 'p-limit';

/**
 * Maps with at most `concurrency` calls under way. After a failure it starts no more, and rejects only when
 * those under way have ended, so that no request outlives the call that made it.
 */
export async function mapInParallel<Item, Result>(
  items: Iterable<Item>,
  concurrency: number,
  work: (item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const failures: unknown[] = [];
  await pLimit(concurrency).map(items, async (item, index) => {
    if (failures.length > 0) return;
    try {
      results[index] = await work(item, index);
    } catch (error) {
      failures.push(error);
    }
  });
  if (failures.length > 0) throw failures[0];
  return results;
}

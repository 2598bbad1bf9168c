/** Iterates over the items of pages, at a fraction of what an async generator spends on each. */
export function oneByOne<Item>(pages: AsyncGenerator<readonly Item[], void>): AsyncIterator<Item> {
  let page: readonly Item[] = [];
  let index = 0;
  let turning: Promise<boolean> | undefined;

  async function turnPage(): Promise<boolean> {
    try {
      const { done, value } = await pages.next();
      page = done ? [] : value;
      index = 0;
      return !done;
    } finally {
      turning = undefined;
    }
  }

  function next(): Promise<IteratorResult<Item>> {
    if (index < page.length) return Promise.resolve({ done: false, value: page[index++] });
    turning ??= turnPage();
    return turning.then((turned) => (turned ? next() : { done: true, value: undefined }));
  }

  async function stop(): Promise<IteratorResult<Item>> {
    await pages.return();
    page = [];
    return { done: true, value: undefined };
  }

  return { next, return: stop };
}

// The sources that read a listing of plain files: those that `files` matches, or those that `newFilesOnly` has chosen.

import type { Scan, ScanRequest } from '../batch/source.ts';
import { LakesinkError, quoteAll } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { joinPath } from '../core/path.ts';
import { filesWhere, withFileColumn } from '../files/path-columns.ts';
import { listSelection, planSelection, type SelectedFile, type Selection } from '../files/selection.ts';
import type { TableRef } from '../table/open.ts';
import { scanSelection } from './plain-files.ts';
import type { Query } from './query.ts';
import { type FileFeed, sizeOfFiles, sourceOf, type TableSource } from './source.ts';

/** A listing of plain files, and those of them to read. */
interface Choice {
  readonly selection: Selection;
  readonly files: readonly SelectedFile[];
}

/** Lists the files, and chooses those whose paths meet the query's conditions on them. */
async function chooseFiles(ref: TableRef, query: Query, signal?: AbortSignal): Promise<Choice> {
  const { spec } = ref;
  if (query.asOf !== undefined || spec.protocol) {
    const option = spec.protocol ? 'format' : 'asOf';
    const message = `files and newFilesOnly read plain files, and this ${option} is for a Delta table. Leave it out.`;
    throw invalidOption(message, { option });
  }

  const selection = await listSelection(await ref.locate(), ref.identify(), ref.files, signal);
  const plan = await planSelection(spec, selection, selection.files, spec.types);
  const { files, partitions } = withFileColumn(plan, query);
  return { selection, files: filesWhere<SelectedFile>(files, partitions, query.where) };
}

/** The rows of the chosen files. By default, of all that match at the time of each scan. */
export function selectionSource(ref: TableRef, query: Query, chosen?: Choice): TableSource {
  async function choose(signal?: AbortSignal): Promise<Choice> {
    if (chosen) return chosen;
    const choice = await chooseFiles(ref, query, signal);
    if (choice.selection.files.length > 0) return choice;
    throw new LakesinkError('NOT_FOUND', noMatch(ref), { option: 'files' });
  }

  async function scan(asked: Query, request: ScanRequest): Promise<Scan> {
    const { selection, files } = await choose(request.signal);
    const plan = await planSelection(ref.spec, selection, files, request.types);
    return scanSelection(ref.spec, withFileColumn(plan, query), asked, request);
  }
  return sourceOf(ref, query, scan, async () => sizeOfFiles((await choose()).files));
}

export function fileFeed(ref: TableRef, query: Query): FileFeed<TableSource> {
  return async (signal) => {
    if (query.limit !== undefined) {
      const message =
        'With limit, newFilesOnly would record files whose rows were not all read. Leave limit out.';
      throw invalidOption(message, { option: 'limit' });
    }
    const { selection, files } = await chooseFiles(ref, query, signal);
    return {
      root: selection.root,
      files,
      warnings: selection.files.length === 0 ? [noMatch(ref)] : [],
      reading: { ...ref.spec, columns: query.columns, fileColumn: query.fileColumn },
      rowsOf(files) {
        const source = selectionSource(ref, query, { selection, files });
        async function scan(request: ScanRequest): Promise<Scan> {
          const { scanInRightEncoding } = await import('./check-encoding.ts');
          return scanInRightEncoding(source, selection.root, files, ref.spec, request);
        }
        return { ...source, scan };
      },
    };
  };
}

function noMatch({ url, files = [] }: TableRef): string {
  const patterns = files.map(({ path, pattern = '**' }) => joinPath(path, pattern));
  return `No file below ${url} matches ${quoteAll(patterns.length > 0 ? patterns : ['**'])}. Check the path and the pattern.`;
}

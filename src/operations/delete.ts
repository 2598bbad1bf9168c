import { checkOptions, invalidOption } from '../core/options.ts';
import { type Where, whereEntries } from '../filter/where.ts';
import type { TableRef } from '../table/open.ts';
import type { Edit } from './edit/edit-rows.ts';
import { EDIT_RULES, type EditOptions, editWhere, type Search } from './edit/edit-where.ts';
import { NO_ROWS, type WriteResult } from './job.ts';

/** The options of `delete`. */
export interface DeleteOptions extends EditOptions {}

export async function deleteRows(ref: TableRef, where: Where, options: DeleteOptions): Promise<WriteResult> {
  checkOptions('delete()', options, EDIT_RULES);
  if (whereEntries(where, 'where').length === 0) {
    throw invalidOption(
      'delete needs a condition, such as { customerId: 42 }. To delete every row, write no rows with the mode ' +
        "'overwrite' and allowEmpty.",
      { option: 'where' },
    );
  }

  return editWhere(ref, 'delete', where, options, (search) => ({
    findEdit: () => (search.filter.rowColumns.length === 0 ? findFiles(search) : findRows(search)),
  }));
}

/** For files whose partition values alone prove that every row matches. */
async function findFiles({ files }: Search): Promise<Edit> {
  const deleted = await files.countRows(files.all);
  const removeFiles = files.all.map(({ file }) => file);
  return { removeFiles, deleteRows: [], updatedRows: [], newRows: [], counts: { ...NO_ROWS, deleted } };
}

async function findRows({ files, findMatches }: Search): Promise<Edit> {
  const { matches, count } = await findMatches();
  return { ...(await files.deletionsOf(matches)), counts: { ...NO_ROWS, deleted: count } };
}

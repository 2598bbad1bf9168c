import type { Dataset } from '../../api/dataset.ts';
import type { Schema } from '../../schema/types.ts';
import { allColumns, metadataFromJson } from '../../table/metadata/metadata.ts';

/** Stores a new dataset's schema first, so that an unexpected key in the first batch cannot become a column. */
export async function storeSchema(dataset: Dataset, mergeSchema: boolean | undefined): Promise<Schema> {
  const ticket = await dataset.beginJob({ tasks: 1, mode: 'append', mergeSchema });
  await dataset.write([], { mode: 'ignore', mergeSchema });

  const metadata = metadataFromJson(ticket.definition);
  return metadata ? allColumns(metadata) : [];
}

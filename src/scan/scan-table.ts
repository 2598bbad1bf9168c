import type { Scan, ScanRequest } from '../batch/source.ts';
import type { Location } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { refuseInsideDelta } from '../files/nesting.ts';
import { planFileAt } from '../files/one-file.ts';
import { notFound } from '../files/open-file.ts';
import { withFileColumn } from '../files/path-columns.ts';
import type { ScanPlan } from '../files/scan-plan.ts';
import { withDeclaredTypes } from '../table/metadata/metadata.ts';
import { metadataAround, openTable, type TableRef, urlsOf } from '../table/open.ts';
import { holdsPlainFiles, pathFrom, type Snapshot } from '../table/snapshot.ts';
import { scanOneFile } from './plain-files.ts';
import { type Query, selectingFileColumn } from './query.ts';
import { scanPlan } from './run-plan.ts';
import { fileFeed, selectionSource } from './scan-selection.ts';
import { sizeOfFiles, sourceOf, type TableSource } from './source.ts';

/** The rows of a table, a file or a pattern. Each scan takes a new snapshot, and holds nothing open between batches. */
export function tableSource(ref: TableRef, given: Query = {}): TableSource {
  const query = selectingFileColumn(given);
  if (ref.files) return { ...selectionSource(ref, query), feed: fileFeed(ref, query) };

  /** The file that the URL names, if it names one. */
  async function findFile(): Promise<{ location: Location; size: number } | undefined> {
    const location = await ref.locate();
    const entry = await location.storage.stat(location.path);
    if (!entry || entry.isFolder) return undefined;
    if (query.asOf === undefined && !ref.spec.protocol) return { location, size: entry.size };

    const option = ref.spec.protocol ? 'format' : 'asOf';
    const message = `${location.url} is a file, not a Delta table. Give the table's folder, or leave ${option} out.`;
    throw invalidOption(message, { option });
  }

  async function planTable({ types, signal }: ScanRequest): Promise<{ snapshot: Snapshot; plan: ScanPlan }> {
    const table = await openTable(ref);
    const { fileColumn, where, asOf } = query;
    const onTable =
      where && fileColumn !== undefined
        ? Object.fromEntries(Object.entries(where).filter(([name]) => name !== fileColumn))
        : where;
    const snapshot = await table.snapshot({ where: onTable, asOf, inferenceTypes: types, signal });
    if (!snapshot.exists) throw notFound(table.location, 'dataset or file');
    if (holdsPlainFiles(snapshot)) await refuseInsideDelta([table.location]);
    const plan = withFileColumn(snapshot, query, (path) => pathFrom(table.location, snapshot, path));
    return { snapshot, plan };
  }

  async function scanTable(asked: Query, request: ScanRequest): Promise<Scan> {
    const { snapshot, plan } = await planTable(request);
    const { root, version, tableId } = snapshot;
    return {
      ...(await scanPlan(plan, asked, request)),
      tables: [{ urls: urlsOf(ref, root), version, tableId }],
    };
  }

  async function scan(asked: Query, request: ScanRequest): Promise<Scan> {
    const file = await findFile();
    if (!file) return scanTable(asked, request);

    const { spec } = ref;
    const plan = await planFileAt(spec, file.location, file.size, async () =>
      withDeclaredTypes(await metadataAround(file.location), spec.types),
    );
    return scanOneFile(withFileColumn(plan, query), asked, request);
  }

  async function size(): Promise<number> {
    const file = await findFile();
    return file?.size ?? sizeOfFiles((await planTable({})).plan.files);
  }

  return { ...sourceOf(ref, query, scan, size), feed: fileFeed(ref, query), read: { ref, query } };
}

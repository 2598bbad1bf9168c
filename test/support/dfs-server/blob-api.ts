import { account } from './access.ts';
import { type FileSystem, type Item, newDirectory, newFile } from './file-system.ts';
import { listBlobs } from './list-blobs.ts';
import { header, Refusal, type Reply, type Request, splitPath } from './protocol.ts';

const metadataPrefix = 'x-ms-meta-';

/** The calls that go to `<account>.blob.core.windows.net`. */
export function serveBlob(files: FileSystem, request: Request): Reply {
  switch (`${request.method} ${request.query.get('comp') ?? 'blob'}`) {
    case 'GET list':
      return listBlobs(files, request.query);
    case 'GET properties':
      return { status: 200, headers: { 'x-ms-is-hns-enabled': 'true' } };
    case 'GET blob':
    case 'HEAD blob':
      return getBlob(files, request);
    case 'PUT blob':
      return header(request, 'x-ms-copy-source') ? copyBlob(files, request) : putBlob(files, request);
    case 'PUT block':
      return putBlock(files, request);
    case 'PUT blocklist':
      return putBlockList(files, request);
    case 'DELETE blob':
      files.delete(request);
      return { status: 202 };
    default:
      throw new Refusal(501, 'NotImplemented');
  }
}

function getBlob(files: FileSystem, request: Request): Reply {
  const item = files.items.get(request.path);
  if (item === undefined) throw new Refusal(404, 'BlobNotFound');
  files.checkConditions(request);
  advanceCopy(files, item);

  const range = header(request, 'x-ms-range')?.match(/^bytes=(\d+)-(\d*)$/);
  if (!range) return { status: 200, headers: headersOf(item), body: item.content };

  const size = item.content.length;
  const start = Number(range[1]);
  const end = range[2] === '' ? size : Math.min(size, Number(range[2]) + 1);
  if (start >= end) throw new Refusal(416, 'InvalidRange');
  const headers = { ...headersOf(item), 'content-range': `bytes ${start}-${end - 1}/${size}` };
  return { status: 206, headers, body: item.content.subarray(start, end) };
}

function putBlob(files: FileSystem, request: Request): Reply {
  const metadata = metadataOf(request);
  const item =
    metadata.hdi_isfolder === 'true' ? newDirectory(files.quirks) : newFile(request.body, metadata);
  files.create(request, item);
  return { status: 201, headers: headersOf(item) };
}

function putBlock(files: FileSystem, { path, query, body }: Request): Reply {
  const id = query.get('blockid') ?? '';
  const blocks = files.staged.get(path) ?? new Map<string, Buffer>();
  if ([...blocks.keys()].some((other) => other.length !== id.length)) {
    throw new Refusal(400, 'InvalidBlobOrBlock');
  }
  files.staged.set(path, blocks.set(id, body));
  return { status: 201 };
}

function putBlockList(files: FileSystem, request: Request): Reply {
  const blocks = new Map<string, Buffer>();
  for (const [, id] of request.body.toString().matchAll(/<Latest>(.*?)<\/Latest>/g)) {
    const block = files.staged.get(request.path)?.get(id) ?? files.items.get(request.path)?.blocks?.get(id);
    if (block === undefined) throw new Refusal(400, 'InvalidBlockList');
    blocks.set(id, block);
  }

  const item = { ...newFile(Buffer.concat([...blocks.values()]), metadataOf(request)), blocks };
  files.create(request, item);
  return { status: 201, headers: headersOf(item) };
}

function copyBlob(files: FileSystem, request: Request): Reply {
  const source = splitPath(account, new URL(header(request, 'x-ms-copy-source') ?? '').pathname).path;
  const original = files.items.get(source);
  if (original === undefined) throw new Refusal(404, 'CannotVerifyCopySource');

  const item = newFile(Buffer.alloc(0), original.metadata);
  item.copy = { status: 'pending', source, pollsLeft: files.quirks.pendingPolls };
  files.create(request, item);
  advanceCopy(files, item);
  return { status: 202, headers: headersOf(item) };
}

function advanceCopy(files: FileSystem, item: Item): void {
  if (item.copy?.status !== 'pending' || item.copy.pollsLeft-- > 0) return;
  const original = files.items.get(item.copy.source);
  item.copy.status = original ? 'success' : 'failed';
  item.content = original?.content ?? item.content;
}

function metadataOf({ headers }: Request): Record<string, string> {
  const entries = Object.entries(headers).filter(([name]) => name.startsWith(metadataPrefix));
  return Object.fromEntries(entries.map(([name, value]) => [name.slice(metadataPrefix.length), `${value}`]));
}

function headersOf({ etag, modified, metadata, resourceType, copy }: Item): Record<string, string> {
  return {
    etag,
    'last-modified': modified.toUTCString(),
    ...Object.fromEntries(Object.entries(metadata).map(([name, value]) => [metadataPrefix + name, value])),
    ...(resourceType && { 'x-ms-resource-type': resourceType }),
    ...(copy && { 'x-ms-copy-id': etag, 'x-ms-copy-status': copy.status }),
  };
}

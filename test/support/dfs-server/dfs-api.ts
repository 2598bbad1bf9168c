import { parentOf } from '../../../src/core/path.ts';
import { account } from './access.ts';
import { type FileSystem, newDirectory } from './file-system.ts';
import { header, Refusal, type Reply, type Request, splitPath } from './protocol.ts';

/** The calls that go to `<account>.dfs.core.windows.net`. */
export function serveDfs(files: FileSystem, request: Request): Reply {
  const { method, query } = request;
  const source = header(request, 'x-ms-rename-source');

  if (method === 'HEAD' && query.get('action') === 'getAccessControl') return { status: 200 };
  if (method === 'PUT' && source !== undefined) return rename(files, request, source);
  if (method === 'PUT' && query.get('resource') === 'directory') {
    files.create(request, newDirectory(files.quirks));
    return { status: 201 };
  }
  if (method === 'DELETE' && query.get('recursive') === 'false') {
    files.delete(request);
    return { status: 200 };
  }
  throw new Refusal(501, 'NotImplemented');
}

function rename(files: FileSystem, request: Request, encodedSource: string): Reply {
  const [sourcePath, sourceSas] = encodedSource.split('?');
  if (request.query.has('sig') && !sourceSas) throw new Refusal(403, 'AuthorizationFailure');

  const source = files.resolve(splitPath(account, sourcePath).path);
  const item = files.items.get(source);
  if (item === undefined) throw new Refusal(404, files.quirks.missingSourceCode);
  if (item.isDirectory) throw new Refusal(501, 'NotImplemented');

  const parent = parentOf(request.path);
  if (parent !== '') {
    if (!files.items.has(parent)) throw new Refusal(404, 'RenameDestinationParentPathNotFound');
    if (!files.items.get(parent)?.isDirectory) throw new Refusal(409, 'InvalidDestinationPath');
  }
  if (files.items.get(request.path)?.isDirectory) {
    throw new Refusal(409, 'InvalidSourceOrDestinationResourceType');
  }
  files.checkConditions(request);

  // The file keeps its ETag, and the reply does not give it.
  files.items.delete(source);
  files.items.set(request.path, item);
  return { status: 201 };
}

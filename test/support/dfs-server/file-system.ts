import { randomBytes } from 'node:crypto';
import { parentOf } from '../../../src/core/path.ts';
import { header, type Quirks, Refusal, type Request } from './protocol.ts';

export interface Item {
  readonly isDirectory: boolean;
  readonly etag: string;
  readonly modified: Date;
  readonly metadata: Record<string, string>;
  readonly resourceType?: string;
  content: Buffer;
  /** The blocks that the content was committed from, by id. */
  blocks?: Map<string, Buffer>;
  copy?: { status: 'pending' | 'success' | 'failed'; source: string; pollsLeft: number };
}

export function newFile(content: Buffer, metadata: Record<string, string>): Item {
  const etag = `"0x${randomBytes(8).toString('hex').toUpperCase()}"`;
  return { isDirectory: false, etag, modified: new Date(), metadata, content };
}

export function newDirectory({ directoryMark }: Quirks): Item {
  const item = { ...newFile(Buffer.alloc(0), {}), isDirectory: true };
  return directoryMark === 'metadata'
    ? { ...item, metadata: { hdi_isfolder: 'true' } }
    : { ...item, resourceType: 'directory' };
}

/** One container with a hierarchical namespace: directories are real, and outlast their files. */
export class FileSystem {
  readonly items = new Map<string, Item>();
  /** Blocks that are staged and not yet committed, by path and then by id. */
  readonly staged = new Map<string, Map<string, Buffer>>();
  readonly quirks: Quirks;

  constructor(quirks: Quirks) {
    this.quirks = quirks;
  }

  /** The name under which a path is kept, if it is legal. */
  resolve(path: string): string {
    const name = this.quirks.finalDot === 'stripped' ? path.replace(/\.+(?=\/|$)/g, '') : path;
    const segments = name === '' ? [] : name.split('/');
    const illegal = segments.some((segment) => /^$|\.$|\p{Cc}/u.test(segment));
    if (illegal || name.length > 1024 || segments.length > 61) throw new Refusal(400, 'InvalidResourceName');
    return name;
  }

  checkConditions(request: Request): void {
    const item = this.items.get(request.path);
    const ifMatch = header(request, 'if-match');
    if (ifMatch !== undefined && ifMatch !== item?.etag) throw new Refusal(412, 'ConditionNotMet');
    if (item === undefined || header(request, 'if-none-match') !== '*') return;

    if (this.quirks.existsStatus === 412) throw new Refusal(412, 'ConditionNotMet');
    throw new Refusal(409, request.api === 'dfs' ? 'PathAlreadyExists' : 'BlobAlreadyExists');
  }

  create(request: Request, item: Item): void {
    this.checkConditions(request);
    const old = this.items.get(request.path);
    if (old && old.isDirectory !== item.isDirectory) throw new Refusal(409, 'PathConflict');
    if (old?.copy?.status === 'pending') throw new Refusal(409, 'PendingCopyOperation');

    this.#requireDirectory(parentOf(request.path), request.api);
    this.items.set(request.path, item);
    this.staged.delete(request.path);
  }

  delete(request: Request): void {
    const { api, path } = request;
    if (!this.items.has(path)) throw new Refusal(404, api === 'dfs' ? 'PathNotFound' : 'BlobNotFound');
    this.checkConditions(request);
    if (this.items.get(path)?.isDirectory && [...this.items.keys()].some((name) => parentOf(name) === path)) {
      throw new Refusal(409, api === 'dfs' ? 'DirectoryNotEmpty' : 'DirectoryIsNotEmpty');
    }

    this.items.delete(path);
    this.staged.delete(path);
  }

  #requireDirectory(path: string, api: Request['api']): void {
    const item = this.items.get(path);
    if (path === '' || item?.isDirectory) return;
    if (item && api === 'dfs') throw new Refusal(409, 'PathConflict');
    if (item || !this.quirks.createsParents) {
      throw new Refusal(404, api === 'dfs' ? 'PathNotFound' : 'BlobNotFound');
    }

    this.#requireDirectory(parentOf(path), api);
    this.items.set(path, newDirectory(this.quirks));
  }
}

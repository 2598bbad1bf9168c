import { ListObjectsV2Command, type ListObjectsV2Output } from '@aws-sdk/client-s3';
import { LakesinkError } from '../../src/core/error.ts';
import type { Entry } from '../../src/core/storage.ts';
import { pathOfKey, prefixOf } from '../remote/keys.ts';
import type { Bucket } from './bucket.ts';

/** An object, or the prefix that several share. A folder's key ends in `/`. */
interface Item {
  readonly key: string;
  readonly size: number;
  readonly modifiedAt: number;
}

export async function* listFolder(
  bucket: Bucket,
  folder: string,
  recursive: boolean,
): AsyncGenerator<readonly Entry[]> {
  for await (const items of pages(bucket, folder, recursive, bucket.pageSize)) {
    // A folder's marker shows in its own listing. A key that starts with `/` lies outside every path.
    const inside = items.filter(({ key }) => key !== prefixOf(folder) && !key.startsWith('/'));
    if (inside.length > 0) yield inside.map((item) => toEntry(bucket, item));
  }
}

/** Up to `count` of the keys in a folder, its own marker included. */
export async function firstKeys(bucket: Bucket, folder: string, count: number): Promise<string[]> {
  const keys: string[] = [];
  for await (const items of pages(bucket, folder, false, count)) {
    keys.push(...items.map(({ key }) => key));
    if (keys.length >= count) break;
  }
  return keys;
}

/** A page may be empty and still have another after it. */
async function* pages(
  bucket: Bucket,
  folder: string,
  recursive: boolean,
  pageSize: number | undefined,
): AsyncGenerator<Item[]> {
  let token: string | undefined;
  do {
    const input = {
      Bucket: bucket.name,
      Prefix: prefixOf(folder),
      Delimiter: recursive ? undefined : '/',
      MaxKeys: pageSize,
      ContinuationToken: token,
      // XML cannot carry every character that a key may hold.
      EncodingType: 'url' as const,
    };
    const page = await bucket.request('list', folder, (client, options) =>
      client.send(new ListObjectsV2Command(input), options),
    );

    // The SDK takes any 200 for an empty listing, such as a web server's or that of a store without version 2.
    if (page.IsTruncated === undefined || (page.IsTruncated && !page.NextContinuationToken)) {
      throw new LakesinkError(
        'STORAGE',
        `Cannot list ${bucket.url(folder)}: the answer is not an S3 listing. Check the endpoint.`,
      );
    }
    yield itemsOf(page);
    token = page.IsTruncated ? page.NextContinuationToken : undefined;
  } while (token !== undefined);
}

function itemsOf({ CommonPrefixes = [], Contents = [], EncodingType }: ListObjectsV2Output): Item[] {
  const decode = (key = ''): string =>
    EncodingType === 'url' ? decodeURIComponent(key.replaceAll('+', ' ')) : key;

  return [
    ...CommonPrefixes.map(({ Prefix }) => ({ key: decode(Prefix), size: 0, modifiedAt: 0 })),
    ...Contents.map(({ Key, Size = 0, LastModified }) => ({
      key: decode(Key),
      size: Size,
      modifiedAt: toWholeSeconds(LastModified),
    })),
  ];
}

/** MinIO lists milliseconds, which a HEAD of the same file lacks. */
function toWholeSeconds(time: Date | undefined): number {
  return Math.floor((time?.getTime() ?? 0) / 1000) * 1000;
}

function toEntry(bucket: Bucket, { key, size, modifiedAt }: Item): Entry {
  const isFolder = key.endsWith('/');
  return { path: pathOfKey(key, bucket.url('')), isFolder, size: isFolder ? 0 : size, modifiedAt };
}

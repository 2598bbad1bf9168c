import type { BlobGetPropertiesResponse, BlobItem } from '@azure/storage-blob';

/**
 * How the Blob endpoint shows a real directory, and how Hadoop and AzCopy mark a folder on a flat account:
 * as an empty blob of the folder's name with this metadata.
 */
export const folderMetadata = { hdi_isfolder: 'true' };

export function isFolder({ metadata, _response }: BlobGetPropertiesResponse): boolean {
  return hasMark(metadata) || _response.headers.get('x-ms-resource-type') === 'directory';
}

export function isListedFolder({ metadata, properties }: BlobItem): boolean {
  // The SDK passes on the XML elements that it has no name for.
  return hasMark(metadata) || ('ResourceType' in properties && properties.ResourceType === 'directory');
}

/** Listings keep the letter case in which a tool wrote the mark. */
function hasMark(metadata: Record<string, string> = {}): boolean {
  return Object.entries(metadata).some(([key, value]) => /^hdi_isfolder=true$/i.test(`${key}=${value}`));
}

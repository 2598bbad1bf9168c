// Raising a table's protocol, and who can no longer use the table afterwards.

import { quoteAll } from '../../../core/error.ts';
import type { Protocol } from '../log/actions.ts';
import { legacyWriterVersion, readerFeatures, writerFeatures } from '../log/features.ts';

/** What a new table starts from. Every reader and writer takes it. */
export const FIRST_PROTOCOL: Protocol = { minReaderVersion: 1, minWriterVersion: 2 };

const LISTING_READER_VERSION = 3;
const LISTING_WRITER_VERSION = 7;

/** Of the features that we add, those that readers must know, each with well-known readers that do not. */
const LEFT_BEHIND = new Map([
  ['columnMapping', "Fabric's pipelines and Python notebooks"],
  ['deletionVectors', "Synapse serverless, and Fabric's pipelines and Python notebooks"],
  ['timestampNtz', "Fabric's SQL endpoint and Power BI Direct Lake"],
]);

function supports(protocol: Protocol, feature: string): boolean {
  const isReadable = !LEFT_BEHIND.has(feature) || readerFeatures(protocol).has(feature);
  return isReadable && writerFeatures(protocol).has(feature);
}

/**
 * The lowest protocol that has these features and all that `protocol` has, which is `protocol` itself if it lacks none.
 * A version that implies the features is preferred to a list of them, since older engines know only the versions.
 */
export function withFeatures(protocol: Protocol, features: readonly string[]): Protocol {
  const added = features.filter((feature) => !supports(protocol, feature));
  if (added.length === 0) return protocol;

  const forReaders = added.filter((feature) => LEFT_BEHIND.has(feature));
  const minReaderVersion = Math.max(
    protocol.minReaderVersion,
    ...forReaders.map((feature) => (feature === 'columnMapping' ? 2 : LISTING_READER_VERSION)),
  );
  const minWriterVersion = Math.max(
    protocol.minWriterVersion,
    ...added.map((feature) => legacyWriterVersion(feature) ?? LISTING_WRITER_VERSION),
  );
  if (minWriterVersion < LISTING_WRITER_VERSION) return { minReaderVersion, minWriterVersion };

  // What a version implied must now be listed. A feature that was listed keeps its spelling, which may be a preview's.
  const readers = union(
    protocol.minReaderVersion === LISTING_READER_VERSION ? protocol.readerFeatures : readerFeatures(protocol),
    forReaders,
  );
  const writers =
    protocol.minWriterVersion === LISTING_WRITER_VERSION
      ? protocol.writerFeatures
      : [...writerFeatures(protocol)].filter((feature) => supports(protocol, feature));
  return {
    minReaderVersion,
    minWriterVersion,
    ...(minReaderVersion === LISTING_READER_VERSION && { readerFeatures: readers }),
    writerFeatures: union(writers, [...added, ...readers]),
  };
}

function union(first: Iterable<string> = [], second: readonly string[]): string[] {
  return [...new Set([...first, ...second])];
}

/** Says which engines lose the table if it gains these features. */
export function protocolWarnings(url: string, protocol: Protocol, features: readonly string[]): string[] {
  const added = features.filter((feature) => !supports(protocol, feature));
  if (added.length === 0) return [];

  const { minReaderVersion, minWriterVersion } = withFeatures(protocol, added);
  const readers = added
    .filter((feature) => LEFT_BEHIND.has(feature))
    .map((feature) => `Without ${feature} none can read it, such as ${LEFT_BEHIND.get(feature)}.`);
  return [
    `The protocol of ${url} rises to reader version ${minReaderVersion} and writer version ${minWriterVersion}, ` +
      `which lakesink cannot undo. Only engines that know ${quoteAll(added)} can write it. ` +
      (readers.join(' ') || 'Its readers are not affected.'),
  ];
}

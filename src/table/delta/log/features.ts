// What a table's protocol asks of readers and writers.

import { LakesinkError, quote, quoteAll } from '../../../core/error.ts';
import { type EditFeatures, NO_EDIT_FEATURES } from '../../snapshot.ts';
import type { MetaData, Protocol } from './actions.ts';
import { CHANGE_FEED, DELETION_VECTORS, isEnabled, MAPPING_MODE } from './properties.ts';

/** The two actions that say what a table is. */
export interface Definition {
  readonly protocol: Protocol;
  readonly metaData: MetaData;
}

const NEWEST_READER_VERSION = 3;

/** Below writer version 7 there is no list of features: each version adds these to those of the one before. */
const ADDED_BY_WRITER_VERSION = [
  [],
  ['appendOnly', 'invariants'],
  ['checkConstraints'],
  ['changeDataFeed', 'generatedColumns'],
  ['columnMapping'],
  ['identityColumns'],
];

const ALIASES = new Map([
  ['timestampWithoutTimezone', 'timestampNtz'],
  ['typeWidening-preview', 'typeWidening'],
  ['variantType-preview', 'variantType'],
  ['variantShredding-preview', 'variantShredding'],
]);

/** A table may list the variant features. Only a read of such a column is refused. */
const READABLE = new Set([
  'columnMapping',
  'deletionVectors',
  'timestampNtz',
  'typeWidening',
  'v2Checkpoint',
  'vacuumProtocolCheck',
  'variantShredding',
  'variantType',
]);

/** With these, the newest commits may be known only to a catalog or to a commit coordinator. */
const COMMITTED_ELSEWHERE = ['catalogManaged', 'catalogOwned-preview', 'coordinatedCommits-preview'];

/** The features that a reader must know, listed or implied, under their final names. */
export function readerFeatures({ minReaderVersion, readerFeatures = [] }: Protocol): Set<string> {
  return finalNames(minReaderVersion === 2 ? ['columnMapping'] : readerFeatures);
}

/** The features that a writer must know, listed or implied, under their final names. They need not be in use. */
export function writerFeatures({ minWriterVersion, writerFeatures = [] }: Protocol): Set<string> {
  const isListed = minWriterVersion > ADDED_BY_WRITER_VERSION.length;
  return finalNames(isListed ? writerFeatures : ADDED_BY_WRITER_VERSION.slice(0, minWriterVersion).flat());
}

/** The first writer version that implies a feature. A newer feature has none, and must be listed. */
export function legacyWriterVersion(feature: string): number | undefined {
  const index = ADDED_BY_WRITER_VERSION.findIndex((features) => features.includes(feature));
  return index < 0 ? undefined : index + 1;
}

function finalNames(features: readonly string[]): Set<string> {
  return new Set(features.map((feature) => ALIASES.get(feature) ?? feature));
}

export function hasInCommitTimestamps({ protocol, metaData }: Definition): boolean {
  return (
    writerFeatures(protocol).has('inCommitTimestamp') && isEnabled(metaData, 'delta.enableInCommitTimestamps')
  );
}

export function columnMapping({ protocol, metaData }: Definition): 'none' | 'name' | 'id' {
  const mode = metaData.configuration[MAPPING_MODE]?.toLowerCase();
  const isSupported = readerFeatures(protocol).has('columnMapping');
  return isSupported && (mode === 'name' || mode === 'id') ? mode : 'none';
}

export function checkReadable(url: string, { protocol, metaData }: Definition): void {
  function refuse(what: string, advice = 'Read it with an engine that can.'): never {
    throw new LakesinkError(
      'UNSUPPORTED',
      `The Delta table ${url} needs ${what}, which lakesink cannot read. ${advice}`,
    );
  }

  if (protocol.minReaderVersion > NEWEST_READER_VERSION)
    refuse(`reader version ${protocol.minReaderVersion}`);

  const all = new Set([...readerFeatures(protocol), ...writerFeatures(protocol)]);
  const managed = COMMITTED_ELSEWHERE.find((feature) => all.has(feature));
  if (managed) {
    refuse(
      `the feature ${quote(managed)}`,
      'Its folder may lack the newest commits, so read it through its catalog.',
    );
  }

  const unknown = [...readerFeatures(protocol)].filter((feature) => !READABLE.has(feature));
  if (unknown.length > 0) refuse(`the ${unknown.length === 1 ? 'feature' : 'features'} ${quoteAll(unknown)}`);

  const provider = metaData.format?.provider ?? 'parquet';
  if (provider.toLowerCase() !== 'parquet') refuse(`the file format ${quote(provider)}`);
}

/** The features that a job which changes rows must use. A property counts only if the protocol has its feature. */
export function editFeatures(definition: Definition | undefined): EditFeatures {
  if (!definition) return NO_EDIT_FEATURES;
  const { protocol, metaData } = definition;
  const features = writerFeatures(protocol);
  return {
    deletionVectors: features.has('deletionVectors') && isEnabled(metaData, DELETION_VECTORS),
    changeFeed: features.has('changeDataFeed') && isEnabled(metaData, CHANGE_FEED),
  };
}

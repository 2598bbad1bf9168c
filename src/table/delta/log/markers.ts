// Markers as `txn` actions, under names that no other application uses. An action's version is the marker's value.

import { keyDigest, type Marker, type MarkerKind } from '../../markers.ts';
import type { Action, Txn } from './actions.ts';

export const OWN_PREFIX = 'lakesink:';

/** `repair` forgets the ids of distributed jobs as it does keys, so they share the keys' prefix. */
export const PREFIXES: Readonly<Record<MarkerKind, string>> = {
  key: `${OWN_PREFIX}key:`,
  job: `${OWN_PREFIX}key:job:`,
  stream: `${OWN_PREFIX}stream:`,
  stamp: `${OWN_PREFIX}stamp:`,
  source: `${OWN_PREFIX}source:`,
  file: `${OWN_PREFIX}file:`,
  letters: `${OWN_PREFIX}letters:`,
  deletes: `${OWN_PREFIX}deletes:`,
  replica: `${OWN_PREFIX}replica:`,
};

/** Begins the `appId` of a flag on an action that another engine's RESTORE has left wrong: see `foreign-restore.ts`. */
export const UNDONE_PREFIX = `${OWN_PREFIX}undone:`;

/** A `txn` action cannot be removed, so one with this version stands for none. */
export const ABSENT = -(2n ** 63n);

/**
 * Whether `restore` takes this action back with the rows. It leaves the ids of jobs, or a `commitJob` that is delivered
 * again would bring back the very rows that the restore took out.
 */
export function isRestorable(appId: string): boolean {
  return appId.startsWith(OWN_PREFIX) && !appId.startsWith(PREFIXES.job) && !appId.startsWith(UNDONE_PREFIX);
}

export function markerAction({ kind, name, next = ABSENT }: Marker, lastUpdated = Date.now()): Action {
  return { txn: { appId: PREFIXES[kind] + name, version: next, lastUpdated } };
}

/** A job is also looked for among the keys, where a converted folder has those that it committed as a Hive folder. */
export function markerValue(txns: Txns | undefined, kind: MarkerKind, name: string): bigint | undefined {
  const version = txns?.get(PREFIXES[kind] + name)?.version ?? ABSENT;
  if (version !== ABSENT) return version;
  return kind === 'job' ? markerValue(txns, 'key', keyDigest(name)) : undefined;
}

/** The version of each of our `txn` actions in a group, by the rest of its `appId`. */
export function versionsUnder(txns: Txns, prefix: string): Map<string, bigint> {
  const present = txns.inGroup(prefix).filter(({ version }) => version !== ABSENT);
  return new Map(present.map(({ appId, version }) => [appId.slice(prefix.length), version]));
}

/**
 * The actions that a checkpoint holds, which leaves out our removed markers. Only a table that has had a marker is
 * searched for another engine's RESTORE, so if all of them are removed, one without a name stays as a sign of them.
 */
export function txnsOfCheckpoint(txns: Txns): Txn[] {
  const kept = txns.all().filter(({ appId, version }) => version !== ABSENT || !appId.startsWith(OWN_PREFIX));
  const needsSign = txns.groups.some(isRestorable) && !kept.some(({ appId }) => isRestorable(appId));
  return needsSign ? [...kept, { appId: PREFIXES.key, version: ABSENT }] : kept;
}

/** Ours are grouped by their kind, such as `lakesink:key:`. All others are in the group `''`. */
const GROUP = /^lakesink:\w+:/;

/** Maps by `appId`, oldest first. Each is more than twice as large as the next, so there are few. */
type Layers = readonly ReadonlyMap<string, Txn>[];

/** The `txn` actions of one version. A table may hold millions, so a version shares them with the one before. */
export class Txns {
  readonly #groups: ReadonlyMap<string, Layers>;

  constructor(groups: ReadonlyMap<string, Layers> = new Map()) {
    this.#groups = groups;
  }

  get(appId: string): Txn | undefined {
    return this.#groups
      .get(groupOf(appId))
      ?.findLast((layer) => layer.has(appId))
      ?.get(appId);
  }

  /** The prefixes of the groups that have an action. */
  get groups(): string[] {
    return [...this.#groups.keys()];
  }

  inGroup(prefix: string): Txn[] {
    return [...merge(this.#groups.get(prefix) ?? []).values()];
  }

  all(): Txn[] {
    return this.groups.flatMap((prefix) => this.inGroup(prefix));
  }

  /** These actions and the later ones, which replace those with the same `appId`. */
  with(later: readonly Txn[]): Txns {
    const added = new Map<string, Map<string, Txn>>();
    for (const txn of later) {
      const prefix = groupOf(txn.appId);
      added.set(prefix, (added.get(prefix) ?? new Map()).set(txn.appId, txn));
    }

    const groups = new Map(this.#groups);
    for (const [prefix, layer] of added) {
      const layers = groups.get(prefix) ?? [];
      let kept = layers.length;
      let size = layer.size;
      while (kept > 0 && layers[kept - 1].size <= 2 * size) size += layers[--kept].size;
      groups.set(prefix, [...layers.slice(0, kept), merge([...layers.slice(kept), layer])]);
    }
    return new Txns(groups);
  }
}

function groupOf(appId: string): string {
  return GROUP.exec(appId)?.[0] ?? '';
}

function merge(layers: Layers): ReadonlyMap<string, Txn> {
  return layers.length === 1 ? layers[0] : new Map(layers.flatMap((layer) => [...layer]));
}

import { Delta } from './delta.ts';
import { DeltaFeatures } from './delta-features.ts';
import { Hive } from './hive.ts';

export const PROTOCOLS = { hive: Hive, delta: Delta, 'delta-features': DeltaFeatures };

import { Delta } from './delta.ts';
import { Hive } from './hive.ts';

export const PROTOCOLS = { hive: Hive, delta: Delta };

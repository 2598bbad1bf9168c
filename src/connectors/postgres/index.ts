export { type Queryable, query } from './query.ts';

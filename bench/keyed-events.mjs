// The benchmark's events, each with a key that looks like a random UUID and follows from its id.
import { createHash } from 'node:crypto';
import { events } from './events.mjs';

export function withKey(event) {
  const hex = createHash('md5').update(String(event.id)).digest('hex');
  return { key: hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'), ...event };
}

export function* keyedEvents(count) {
  for (const event of events(count)) yield withKey(event);
}

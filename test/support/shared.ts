import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** A public test file, kept in a folder beside the checkout. */
export const sharedFile = (path) => fileURLToPath(new URL(`../../../shared/${path}`, import.meta.url));

/** For `skipIf`. In CI nothing is skipped, so a missing folder fails the tests that need it. */
export const sharedIsMissing = !process.env.CI && !existsSync(sharedFile('data'));

import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** A public test file, kept in a folder beside the checkout. */
export const sharedFile = (path) => fileURLToPath(new URL(`../../../shared/${path}`, import.meta.url));

const isRequired = Boolean(process.env.CI) && !process.env.LAKESINK_NO_SHARED_DATA;

/** For `skipIf`. In CI, a missing folder fails the tests that need it unless LAKESINK_NO_SHARED_DATA is set. */
export const sharedIsMissing = !isRequired && !existsSync(sharedFile('data'));

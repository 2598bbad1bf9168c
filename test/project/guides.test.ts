import { test } from 'vitest';
import { blocksIn, followGuide, GUIDES, isRunnable, newProject } from '../support/guides.ts';

test.for(GUIDES.filter((guide) => isRunnable(blocksIn(guide))))('%s prints what it says', (guide, { skip }) =>
  followGuide(blocksIn(guide), newProject(), skip),
);

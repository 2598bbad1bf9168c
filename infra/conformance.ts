// `npm run conformance -- URL`: runs the conformance suite in a new folder below URL, with the credentials of
// the environment, and removes that folder afterwards.
import { randomUUID } from 'node:crypto';
import { conformanceCases } from '../adapters/index.ts';
import { messageOf } from '../src/core/error.ts';
import { childOf, type Location, listAll } from '../src/core/location.ts';
import { locate } from '../src/locate/locate.ts';

/** Short pages let a few files test paging. */
const pageSize = 10;

async function runCases(url: string): Promise<number> {
  const parent = await locate(url);
  const { storage: paged } = await locate(url, { s3: { pageSize }, adls: { pageSize } });
  const scratch = childOf(parent, `lakesink-conformance-${randomUUID()}`);

  // A wrong bucket or permission would otherwise be reported by every case.
  await scratch.storage.makeFolder(scratch.path);
  console.log(`Testing in ${scratch.url}`);

  let failures = 0;
  for (const [index, { name, run }] of conformanceCases.entries()) {
    const folder = childOf(scratch, String(index)).path;
    try {
      await run({ storage: paged, other: parent.storage, folder, manyFiles: 3 * pageSize + 1 });
      console.log(`pass  ${name}`);
    } catch (error) {
      failures++;
      console.log(`FAIL  ${name}\n${messageOf(error).replace(/^/gm, '      ')}`);
    }
  }
  console.log(`${conformanceCases.length - failures} passed, ${failures} failed`);

  await clear(scratch);
  return failures;
}

async function clear(scratch: Location): Promise<void> {
  const entries = await listAll(scratch, { recursive: true });
  const files = entries.filter((entry) => !entry.isFolder).map((entry) => entry.path);
  const folders = entries.filter((entry) => entry.isFolder).map((entry) => entry.path);

  // Some are temp files, whose uploads only `discard` ends.
  await scratch.storage.discard(files);
  for (const folder of [scratch.path, ...folders].sort().reverse())
    await scratch.storage.removeFolder(folder);
}

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

const [url, ...rest] = process.argv.slice(2);
if (url === undefined || url.startsWith('-') || rest.length > 0) {
  console.error('Usage: npm run conformance -- s3://bucket/folder (or an abfss:// URL, or a local folder)');
  process.exitCode = 2;
} else {
  try {
    process.exitCode = (await runCases(url)) === 0 ? 0 : 1;
  } catch (error) {
    console.error(messageOf(error));
    process.exitCode = 1;
  }
}

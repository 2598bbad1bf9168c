import { PARTS, type Part } from '../check/check.ts';
import type { CheckResult } from '../check/check-store.ts';
import { counted, LakesinkError } from '../core/error.ts';
import { interruptibly } from './failure.ts';
import type { LakesinkCommand, SharedFlags } from './flags.ts';
import { printJson, tell } from './output.ts';

const LABELS = { passed: 'pass', failed: 'FAIL', skipped: 'skip' };

export function addCheckCommand(program: LakesinkCommand): void {
  program
    .command('check <url>')
    .description('test a store in a new folder below the URL, and then remove that folder')
    .choiceFlag('--only <part>', 'run one part', PARTS)
    .jsonFlag()
    .examples('lakesink check s3://lake/scratch')
    .action(check);
}

async function check(url: string, { json, only }: SharedFlags & { only?: Part }): Promise<void> {
  const { checkStore } = await import('../check/check-store.ts');
  const checks: CheckResult[] = [];
  const onStart = (folder: string): void => tell(`Checking in ${folder}`);
  const onResult = (result: CheckResult): void => {
    checks.push(result);
    if (!json) tellResult(result);
  };
  await interruptibly(
    (signal) => checkStore(url, { only, signal, onStart, onResult }),
    'Interrupted. The folder of the check was removed.',
  );

  const [passed, failed, skipped] = ['passed', 'failed', 'skipped'].map(
    (wanted) => checks.filter(({ outcome }) => outcome === wanted).length,
  );
  if (json) await printJson({ passed, failed, skipped, checks });
  else tell(`${passed} passed, ${failed} failed, ${skipped} skipped.`);

  if (failed === 0) return;
  const message = `${counted(failed, 'check')} failed. Find the cause before you keep tables in this store.`;
  throw new LakesinkError('STORAGE', message);
}

function tellResult({ part, name, outcome, detail }: CheckResult): void {
  tell(`${LABELS[outcome]}  ${part}: ${name}`);
  for (const line of detail?.trim().split('\n') ?? []) tell(`      ${line}`);
}

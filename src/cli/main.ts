#!/usr/bin/env node
import { createRequire } from 'node:module';
import { type Command, CommanderError } from 'commander';
import { ignore } from '../core/async.ts';
import { LakesinkError } from '../core/error.ts';
import { addCheckCommand } from './check.ts';
import { failureOf, reportFailure, USAGE_ERROR, usageFailure } from './failure.ts';
import { LakesinkCommand } from './flags.ts';
import { addMaintainCommands } from './maintain.ts';
import { addReadCommands } from './read.ts';
import { addReplicateCommand } from './replicate.ts';
import { addRewriteCommands } from './rewrites.ts';
import { addWriteCommand } from './write.ts';

const FOOTER = `
A URL is a local path, s3://bucket/path, abfss://container@account.dfs.core.windows.net/path,
or a mount from LAKESINK_MOUNTS. Credentials come from the usual AWS and Azure environment.

Data goes to stdout, progress and messages to stderr. The exit status is 0, 1 for a failure,
or 2 for a wrong call. With --json, a failure is one JSON object on the last line of stderr.
Run "lakesink help <command>" for a command's flags and examples.`;

function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('lakesink/package.json');
  const program = new LakesinkCommand('lakesink')
    .description('Write, change and read Delta tables and Hive-partitioned folders, with atomic commits.')
    .version(version)
    .addHelpText('after', FOOTER)
    .configureOutput({ outputError: ignore })
    .exitOverride();

  addWriteCommand(program);
  addReplicateCommand(program);
  addRewriteCommands(program);
  addReadCommands(program);
  addMaintainCommands(program);
  addCheckCommand(program);
  return program;
}

/** Runs one command and gives its exit status. */
async function run(args: readonly string[]): Promise<number> {
  const program = createProgram();
  const chosen = (): Command =>
    program.commands.find((command) => command.name() === program.args[0]) ?? program;
  const fail = (error: unknown): number =>
    reportFailure(failureOf(chosen(), error), chosen().opts().json === true);

  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader that has seen enough, such as `head`, closes the pipe.
    if (error.code === 'EPIPE') process.exit(0);
    process.exit(fail(new LakesinkError('STORAGE', `the output could not be written: ${error.message}`)));
  });
  // If nobody reads the messages any more, the job must still finish and clean up.
  process.stderr.on('error', ignore);

  try {
    await program.parseAsync(args, { from: 'user' });
    return 0;
  } catch (error) {
    if (!(error instanceof CommanderError)) return fail(error);

    // Commander also throws once it has shown the help or the version.
    if (error.exitCode === 0) return 0;
    if (error.code === 'commander.help') return USAGE_ERROR;
    // It stops at the first mistake, which may come before `--json`.
    return reportFailure(usageFailure(chosen(), error, args), args.includes('--json'));
  }
}

// The AWS SDK would warn about Node 20 on every run, and the command's users do not choose its version.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

process.exitCode = await run(process.argv.slice(2));

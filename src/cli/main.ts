#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { ignore } from '../core/async.ts';
import { hasCode, LakesinkError, messageOf } from '../core/error.ts';
import { addAlterCommand } from './alter.ts';
import { addDeleteCommand } from './delete.ts';
import { flagHint, usageHint } from './hints.ts';
import { addMaintainCommands } from './maintain.ts';
import { tell } from './output.ts';
import { addInspectCommands, addReadCommand } from './read.ts';
import { addWriteCommand } from './write.ts';

const FAILURE = 1;
const USAGE_ERROR = 2;

const FOOTER = `
A URL is a local path, s3://bucket/path, abfss://container@account.dfs.core.windows.net/path,
or a mount from LAKESINK_MOUNTS. Credentials come from the usual AWS and Azure environment.

Data goes to stdout, progress and messages to stderr. The exit status is 0, 1 for a failure,
or 2 for a wrong call. Run "lakesink help <command>" for a command's flags and examples.`;

function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('lakesink/package.json');
  const program = new Command('lakesink')
    .description('Write, change and read Delta tables and Hive-partitioned folders, with atomic commits.')
    .version(version)
    .addHelpText('after', FOOTER)
    .configureOutput({ outputError: ignore })
    .exitOverride();

  addWriteCommand(program);
  addDeleteCommand(program);
  addAlterCommand(program);
  addReadCommand(program);
  addInspectCommands(program);
  addMaintainCommands(program);
  return program;
}

/** Runs one command and gives its exit status. */
async function run(args: readonly string[]): Promise<number> {
  const program = createProgram();
  try {
    await program.parseAsync(args, { from: 'user' });
    return 0;
  } catch (error) {
    const command = program.commands.find((candidate) => candidate.name() === program.args[0]) ?? program;
    if (error instanceof CommanderError) return reportUsageError(command, error, args);

    const hint = error instanceof LakesinkError && flagHint(command, error);
    tell(`lakesink: ${messageOf(error)}`);
    if (hint) tell(hint);
    return hasCode(error, 'INVALID_OPTION') ? USAGE_ERROR : FAILURE;
  }
}

/** Commander throws for a wrong call, and also once it has shown the help or the version. */
function reportUsageError(command: Command, error: CommanderError, args: readonly string[]): number {
  if (error.exitCode === 0) return 0;
  if (error.code !== 'commander.help') {
    // Commander's text is only laid out for display. The hint is chosen without it.
    const [message, ...suggestions] = error.message.replace(/^error: /, '').split('\n');
    const hint = usageHint(command, error.code, args);
    tell(`lakesink: ${message}`);
    for (const line of hint ? [hint] : [...suggestions, 'Add --help for the flags and some examples.'])
      tell(line);
  }
  return USAGE_ERROR;
}

// The AWS SDK would warn about Node 20 on every run, and the command's users do not choose its version.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

// A reader that has seen enough, such as `head`, closes the pipe.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') console.error(`lakesink: the output could not be written: ${error.message}`);
  process.exit(error.code === 'EPIPE' ? 0 : 1);
});

process.exitCode = await run(process.argv.slice(2));

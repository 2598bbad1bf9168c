import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Command } from './emulators/emulator.ts';
import { findProgram } from './emulators/process.ts';

const qemu = process.arch === 'x64' ? undefined : 'qemu-x86_64-static';

/**
 * The command that runs a version of Node, such as `22` or `20.19`. Any but the running one is conda-forge's build for
 * x86-64 Linux, as MinIO is, and is kept in `.cache`.
 */
export async function nodeOfVersion(version: string): Promise<Command> {
  if (!/^\d+(\.\d+){0,2}$/.test(version)) {
    throw new Error(`"${version}" is not a version of Node. Give one such as 22 or 20.19.`);
  }
  if (`${process.versions.node}.`.startsWith(`${version}.`)) return { program: process.execPath, args: [] };

  const prefix = fileURLToPath(new URL(`../.cache/node-${version}`, import.meta.url));
  const lacking = lacks(prefix);
  if (lacking)
    throw new Error(`Node ${version} is not available without ${lacking}. Run the tests on that Node.`);
  if (!existsSync(prefix)) await install(version, prefix);

  const node = join(prefix, 'bin', 'node');
  const sysroot = join(prefix, 'x86_64-conda-linux-gnu', 'sysroot');
  return qemu ? { program: qemu, args: ['-L', sysroot, node] } : { program: node, args: [] };
}

function lacks(prefix: string): string | undefined {
  if (process.platform !== 'linux') return 'Linux';
  if (!existsSync(prefix) && !findProgram('micromamba')) return 'micromamba';
  return qemu && !findProgram(qemu) ? 'qemu-user-static' : undefined;
}

/** Installs aside and renames, so that a run which is cut short leaves no half of a program. */
async function install(version: string, prefix: string): Promise<void> {
  await mkdir(dirname(prefix), { recursive: true });
  const aside = await mkdtemp(`${prefix}-`);
  try {
    const built = join(aside, 'env');
    const source = ['--platform', 'linux-64', '--override-channels', '--channel', 'conda-forge'];
    // Under qemu the C library comes from the sysroot, so the solver is told its version and not this machine's.
    const packages = [`nodejs=${version}`, ...(qemu ? ['sysroot_linux-64=2.34'] : [])];
    const env = { ...process.env, ...(qemu && { CONDA_OVERRIDE_GLIBC: '2.34' }) };
    const args = ['create', '--yes', '--quiet', '--prefix', built, ...source, ...packages];
    await promisify(execFile)('micromamba', args, { env });
    await rename(built, prefix);
  } finally {
    await rm(aside, { recursive: true, force: true });
  }
}

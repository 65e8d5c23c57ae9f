// Makes reports with the built stacktap, and opens them in headless Chromium. $CHROMIUM names another browser.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { chromium } from 'playwright-core';

export const build = resolve(process.env.STACKTAP_BUILD_DIR ?? 'build');
const folder = mkdtempSync(join(tmpdir(), 'stacktap-page-'));
process.on('exit', () => rmSync(folder, { recursive: true }));
let fileCount = 0;

export function scratchFile(extension, content) {
  const path = join(folder, `${++fileCount}${extension}`);
  if (content !== undefined) writeFileSync(path, content);
  return path;
}

export function stacktap(...args) {
  return execFileSync(join(build, 'bin/stacktap'), args, { encoding: 'utf8', maxBuffer: Infinity, stdio: 'pipe' });
}

/** A recording of one of the profiles of profiles.h. */
export function recording(...args) {
  return scratchFile('.stacktap', execFileSync(join(build, 'tests/page/write_profile'), args, { maxBuffer: Infinity }));
}

/** Runs a command of stacktap with `-f` and a new file, which it returns. */
export function written(extension, command, ...args) {
  const path = scratchFile(extension);
  stacktap(command, '-f', path, ...args);
  return path;
}

export function launch() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--no-proxy-server',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });
}

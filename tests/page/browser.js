// Makes reports with the built stacktap, and starts the headless browsers. $CHROMIUM and $FIREFOX name other builds.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import playwright from 'playwright-core';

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

function writeProfile(...args) {
  return execFileSync(join(build, 'tests/page/write_profile'), args, { maxBuffer: Infinity });
}

/** What `serve` would answer; write_profile.cpp has the arguments. */
export function livePage(...args) {
  return writeProfile(args.length > 0 ? 'live' : 'waiting', ...args);
}

/** A recording of one of the profiles of profiles.h. */
export function recording(...args) {
  return scratchFile('.stacktap', writeProfile(...args));
}

/** Runs a command of stacktap with `-f` and a new file, which it returns. */
export function written(extension, command, ...args) {
  const path = scratchFile(extension);
  stacktap(command, '-f', path, ...args);
  return path;
}

function onPath(name) {
  return execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim();
}

/** Starts a browser, by its name. Neither can look up a host. */
export const launchers = {
  chromium: () =>
    playwright.chromium.launch({
      executablePath: process.env.CHROMIUM ?? onPath('chromium'),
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
    }),
  // Through WebDriver BiDi, which needs no patched build.
  firefox: () =>
    playwright._bidiFirefox.launch({
      executablePath: process.env.FIREFOX ?? onPath('firefox-esr'),
      firefoxUserPrefs: {
        'network.dns.disabled': true,
        'network.proxy.type': 0,
        'dom.navigation.navigationRateLimit.count': 0,
        'dom.ipc.processPrelaunch.enabled': false,
        'ui.systemUsesDarkTheme': 0,
      },
    }),
};

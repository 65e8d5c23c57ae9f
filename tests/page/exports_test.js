// node exports_test.js: what speedscope's schema and the Firefox Profiler's own code make of our exports.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import test from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import Ajv from 'ajv';
import { recording, scratchFile, stacktap, written } from './browser.js';

const require = createRequire(import.meta.url);
const READER = require.resolve('@firefox-devtools/profiler-cli/dist/profiler-cli.js');
const needsReader = { skip: parseInt(process.versions.node) < 20 && 'profiler-cli needs Node.js 20 or later' };

test("speedscope's own schema accepts the export, which keeps the total", () => {
  const validate = new Ajv({ strict: false }).compile(require('speedscope/dist/release/file-format-schema.json'));
  const exported = (kind) => JSON.parse(stacktap('report', '-o', 'speedscope', recording(kind)));
  for (const kind of ['typical', 'odd']) assert.ok(validate(exported(kind)), JSON.stringify(validate.errors));
  assert.ok(!validate({ ...exported('typical'), shared: {} }));
  const { profiles, shared, activeProfileIndex } = exported('typical');
  const { samples, weights, unit } = profiles[activeProfileIndex ?? 0];
  assert.equal(unit, 'nanoseconds');
  assert.equal(weights.reduce((sum, weight) => sum + weight), 1e9);
  assert.ok(samples.some((stack) => stack.map((frame) => shared.frames[frame].name).join(';') === 'main;walk;malloc'));
});

/** Gives `body` a function that puts a question to profiler-cli. Its `load` would wait only 500 ms for the daemon. */
async function withReader(file, body) {
  const env = { ...process.env, PROFILER_CLI_SESSION_DIR: scratchFile(''), PROFILER_CLI_NO_SYMBOLICATE: '1' };
  const daemon = spawn(process.execPath, [READER, '--daemon', file, '--session', 'test'], { env, stdio: 'ignore' });
  const ended = once(daemon, 'exit');
  const ask = (...args) =>
    JSON.parse(execFileSync(process.execPath, [READER, ...args, '--session', 'test', '--json'], { env, stdio: 'pipe' }));
  try {
    for (const deadline = Date.now() + 60_000; ; await sleep(200)) {
      try {
        // A client that comes before the daemon has announced itself may clear the session away.
        accessSync(join(env.PROFILER_CLI_SESSION_DIR, 'test.json'));
        ask('status');
        break;
      } catch (error) {
        if (daemon.exitCode !== null || Date.now() > deadline) throw error;
      }
    }
    body(ask);
  } finally {
    daemon.kill();
    await ended;
  }
}

/** The reader's costs by function must be those of `-o json`, which are `scale` times as large. */
function assertSameCosts({ functions }, reportArgs, scale, slack = 1e-3) {
  const expected = JSON.parse(stacktap('report', '-o', 'json', ...reportArgs)).functions;
  assert.ok(expected.length > 1);
  for (const { name, module, self, total } of expected) {
    const found = functions.find((each) => each.name === name && (each.library ?? '') === module) ?? { selfSamples: 0, totalSamples: 0 };
    assert.ok(Math.abs(found.selfSamples - self / scale) <= slack, `self of ${name}: ${found.selfSamples}, not ${self / scale}`);
    assert.ok(Math.abs(found.totalSamples - total / scale) <= slack, `total of ${name}: ${found.totalSamples}, not ${total / scale}`);
  }
}

const mixed = recording('mixed');
const firefox = (...args) => written('.firefox.json', 'report', ...args);

test("the Firefox Profiler reads each thread's costs, lines and categories", needsReader, () =>
  withReader(firefox(mixed), (ask) => {
    const { processes } = ask('profile', 'info');
    const threads = processes.flatMap(({ name, pid, threads }) => threads.map((thread) => `${name} ${pid} ${thread.name} ${thread.tid}`));
    assert.deepEqual(threads.sort(), ['app 10 main 10', 'app 10 worker 11', 'app 10 worker 12', 'child 20 child 20']);
    ask('thread', 'select', 't-1');
    const listed = ask('thread', 'functions');
    assertSameCosts(listed, ['--thread', '11', mixed], 1e6);

    const { srcAnnotation } = ask('function', 'annotate', listed.functions.find(({ name }) => name === 'parse').functionHandle);
    const byLine = JSON.parse(stacktap('report', '-o', 'json', '--lines', '--thread', '11', mixed)).functions;
    assert.equal(srcAnnotation.filename, '/src/parse.c');
    assert.equal(
      Math.round(1e6 * srcAnnotation.lines.find(({ lineNumber }) => lineNumber === 12).selfSamples),
      byLine.find(({ name, line }) => name === 'parse' && line === 12).self,
    );
    const categories = JSON.stringify(ask('thread', 'samples').categoryBreakdown);
    for (const name of ['Own code', 'Library', 'Other']) assert.ok(categories.includes(`"${name}"`), categories);
  }));

test('in the Firefox Profiler, a range holds its part of a long wait', needsReader, () =>
  withReader(firefox('-e', 'wall', mixed), (ask) => {
    ask('thread', 'select', 't-0');
    assert.match(JSON.stringify(ask('thread', 'samples').categoryBreakdown), /"Waiting"/);
    ask('zoom', 'push', '0.5,0.8');
    // A piece of a wait, of up to two intervals, lies on either side of each end.
    assertSameCosts(ask('thread', 'functions'), ['-e', 'wall', '--thread', '10', '--from', '0.5s', '--to', '0.8s', mixed], 1e6, 20);
  }));

test('the Firefox Profiler reads a profile without threads or times', needsReader, () => {
  const folded = scratchFile('.folded', 'main;a 2.5\nmain;b;a 7\n');
  return withReader(firefox(folded), (ask) => assertSameCosts(ask('thread', 'functions'), [folded], 1));
});

test('the Firefox export has what Perfetto looks for, and counts bytes as bytes', () => {
  const text = readFileSync(firefox('-e', 'alloc', mixed), 'utf8');
  assert.ok(text.startsWith('{"meta"'));
  let bytes = 0;
  for (const { samples, stackTable, frameTable, funcTable, stringArray } of JSON.parse(text).threads) {
    assert.equal(samples.weightType, 'bytes');
    assert.deepEqual(samples.time, samples.time.slice().sort((a, b) => a - b));
    assert.ok(stackTable.prefix.every((prefix, index) => prefix === null || prefix < index));
    assert.ok(stackTable.frame.some((frame) => stringArray[funcTable.name[frameTable.func[frame]]] === 'main'));
    bytes += samples.weight.reduce((sum, weight) => sum + weight);
  }
  assert.equal(bytes, JSON.parse(stacktap('report', '-o', 'json', '-e', 'alloc', mixed)).total);
});

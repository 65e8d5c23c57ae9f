// Profiles of unusual kinds and shapes.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, recording, scratchFile, written } from '../browser.js';
import { scenario } from '../tab.js';

scenario('markup, control bytes and invalid UTF-8 stay text everywhere', async (tab) => {
  const odd = '</script><b>\\x1b\\xff';
  const html = written('.html', 'report', recording('odd'));
  assert.doesNotMatch(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(html)), /<b>|\x1b/);
  await tab.open(html, '#threads=1');
  assert.ok((await tab.page.title()).startsWith(`</title></noscript>${odd}`));
  assert.ok((await tab.frameAt(1, 0.5)).startsWith(`[${odd}`));
  assert.ok((await tab.frameAt(2, 0.5)).startsWith(odd));
  assert.match(await tab.frameAt(3, 0.5), /^__proto__/);
  await tab.press('2', 'ArrowDown', 'ArrowDown');
  for (const part of ['#title', '#summary', '#lanes', '#functions', '#details', '#remarks']) {
    assert.ok((await tab.page.textContent(part)).includes(odd), part);
  }
  await tab.press('3');
  assert.ok((await tab.text('#lines')).includes(odd));
  assert.equal(await tab.page.locator('b').count(), 0);
});

scenario('folded stacks have no timeline, and a deep one opens at its root', async (tab) => {
  const frames = Array.from({ length: 20_000 }, (_, depth) => `f${depth % 7}`);
  await tab.open(written('.html', 'report', scratchFile('.folded', `${frames.join(';')};leaf 30\nother 10\n`)));
  assert.match(await tab.frameAt(1, 0.5), /^f0 Total 75.0% · 30/);
  for (const part of ['#timeline', '#tab-lines', '#menu-thread', '#switch-threads', '#events']) {
    assert.equal(await tab.page.isVisible(part), false, part);
  }
  assert.doesNotMatch(await tab.text('#health'), /rooted|lost/);
  await tab.page.fill('#search', 'leaf');
  await tab.press('Enter', 'n');
  assert.match(await tab.frameAt(20_001, 0.5), /^leaf Total 75.0%/);
});

scenario('a real run opens, and one without samples says so', async (tab) => {
  await tab.open(written('.html', 'run', '--', join(build, 'targets/spin'), '0.3'), '#search=^main$');
  assert.match(await tab.text('#matched'), /^Matched [\d.]+% · \d+ ms/);
  assert.equal(await tab.page.isVisible('#timeline'), true);
  await tab.open(written('.html', 'run', '-e', 'lock', '--', 'true'));
  assert.match(await tab.text('#nothing'), /^No wait for a lock was seen/);
  await tab.press('ArrowDown', 'ArrowRight', 'Enter', 'd', 'i', '2', 'ArrowDown');
  assert.match(await tab.text('#functions'), /Nothing to list/);
});

scenario('a file that was cut short says so', async (tab) => {
  const whole = readFileSync(written('.html', 'report', recording('typical')));
  await tab.visit(scratchFile('.html', whole.subarray(0, -80)));
  await tab.untilText('body', /^This profile cannot be shown/);
});

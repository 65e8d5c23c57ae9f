// Finding things: the search box, matches that are out of sight, and frames too narrow to draw.
import assert from 'node:assert/strict';
import { recording, scratchFile, written } from '../browser.js';
import { scenario } from '../tab.js';

const typical = written('.html', 'report', recording('typical'));
const mixed = written('.html', 'report', recording('mixed'));
const folded = (text) => written('.html', 'report', scratchFile('.folded', text));

scenario('a search counts each stack once, marks its frames, and leads to them', async (tab) => {
  await tab.open(typical);
  const unmarked = await tab.colorAt(2, 0.3);
  await tab.press('/', 'w', 'a', 'l', 'k', 'Enter');
  assert.equal(await tab.text('#matched'), 'Matched 70.0% · 700 ms');
  assert.notDeepEqual(await tab.colorAt(2, 0.3), unmarked);
  await tab.press('n', 'n');
  assert.match(await tab.text('#scope'), /^Zoom: walk 10.0%/);
  await tab.press('0');
  const shares = { '^(parse|malloc)$': '50.0%', '[unsampled]': '10.0%', 'libz.so+0x40': '10.0%', libc: '40.0%', worker: 'No match' };
  for (const [query, expected] of Object.entries(shares)) {
    await tab.page.fill('#search', query);
    assert.ok((await tab.text('#matched')).includes(expected), query);
  }
});

scenario('each search is one step for Back', async (tab) => {
  await tab.open(typical);
  await tab.press('i', '/', 'w', 'a', 'Enter', '/', 'p', 'a', 'r', 'Enter');
  assert.equal(await tab.text('#matched'), 'Matched 10.0% · 100 ms');
  await tab.back();
  assert.equal(await tab.page.inputValue('#search'), 'wa');
  await tab.back();
  assert.equal(await tab.page.inputValue('#search'), '');
  assert.match(await tab.text('#scope'), /above its callers/);
});

scenario('a search that finds nothing says why, where it can', async (tab) => {
  await tab.open(typical, '#search=WALK');
  assert.equal(await tab.text('#matched'), 'No match');
  await tab.page.click('text=Ignore case');
  assert.equal(await tab.text('#matched'), 'Matched 70.0% · 700 ms');
  const faults = { 'walk(': /unterminated/, '[uns': /unterminated/, '*walk': /nothing to repeat/, 'a(?=b)': /look-ahead/, '(a)\\1': /back-ref/ };
  for (const [query, fault] of Object.entries(faults)) {
    await tab.page.fill('#search', query);
    assert.match(await tab.text('#search-advice'), fault);
    assert.equal(await tab.text('#matched'), query === '[uns' ? 'Matched 10.0% · 100 ms' : 'No match');
  }
});

scenario('every label can be searched for as it is drawn', async (tab) => {
  for (const view of ['#inverted=1', '#inverted=1&lines=1&modules=1']) {
    await tab.open(mixed, view);
    const missed = await tab.page.evaluate(() => {
      const labels = new Set(window.drawnTexts.map(({ text }) => text).filter((text) => !/…|^all$|^\d/.test(text)));
      const search = document.getElementById('search');
      const misses = (value) => {
        Object.assign(search, { value }).dispatchEvent(new Event('input'));
        return document.getElementById('matched').textContent === 'No match';
      };
      return labels.size < 6 ? ['too few labels'] : [...labels].filter(misses);
    });
    assert.deepEqual(missed, []);
  }
  await tab.open(mixed, '#tab=lines&search=parse.c:12');
  assert.deepEqual((await tab.rows('#lines tbody tr')).map((row) => row[2]), ['parse.c:12']);
});

scenario('a match that is off screen is pointed to', async (tab) => {
  await tab.open(folded(`top;${'f;'.repeat(100)}needle 1\n`), '#search=needle|top');
  assert.equal(await tab.page.isVisible('#matches-above'), false);
  await tab.page.click('text=↓ 1 match below');
  await tab.until(() => window.drawnTexts.some(({ text }) => text === 'needle'));
  assert.equal(await tab.page.isVisible('#matches-below'), false);
  await tab.page.click('text=↑ 1 match above');
  await tab.until(() => window.drawnTexts.some(({ text }) => text === 'top'));
});

scenario('a match too narrow to draw still shows', async (tab) => {
  await tab.open(folded('main;tiny;needle 1\nmain 99999\n'), '#search=needle');
  assert.deepEqual(await tab.colorAt(2, 0), [192, 38, 211, 255]);
  assert.equal(await tab.text('#matched'), 'Matched <0.1% · 1');
});

scenario('the box of narrow frames opens, however many and however equal they are', async (tab) => {
  const narrow = Array.from({ length: 2000 }, (_, index) => `main;f${1000 + index};leaf 1\n`);
  await tab.open(folded(`main;wide 2000\n${narrow.join('')}`));
  assert.match(await tab.frameAt(2, 0.7), /^2,000 narrow frames, 50.0% together/);
  await tab.clickFrame(2, 0.7);
  const first = await tab.labelsAt(2);
  assert.deepEqual([first[0], first[12], first[13]], ['f1000', 'f1012', '1,987 narrow frames']);
  assert.equal((await tab.labelsAt(3)).length, 13);
  await tab.clickFrame(2, 0.99);
  await tab.reloadWith('zoom=');
  assert.equal((await tab.labelsAt(2))[0], 'f1013');
  assert.match(await tab.text('#scope'), /^Zoom: 1,987 narrow frames below main/);
  await tab.press('Backspace');
  assert.deepEqual(await tab.labelsAt(2), ['wide', '2,000 narrow frames']);
});

scenario('keys work while a menu has the focus, but for its own', async (tab) => {
  await tab.open(typical);
  await tab.page.focus('#menu-thread');
  await tab.press('ArrowDown');
  assert.match(await tab.text('#scope'), /^main tid=10/);
  await tab.press('i');
  assert.match(await tab.frameAt(1, 0.1), /^malloc/);
});

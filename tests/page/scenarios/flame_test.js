// The typical profile has 1 s of cpu: main;parse 100 ms, main;walk;walk;walk 200, main;walk;malloc 400, start;walk 100,
// a truncated stack 100, and 100 unsampled. Its timeline has them in that order, a sample every millisecond.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { recording, scratchFile, stacktap, written } from '../browser.js';
import { scenario } from '../tab.js';

const typical = recording('typical');
const html = written('.html', 'report', typical);
const mixed = written('.html', 'report', recording('mixed'));

scenario('the graph has each stack at its width, and the health line is there', async (tab) => {
  await tab.open(html);
  assert.equal(await tab.frameAt(0, 0.5), 'all Total 100.0% · 1.00 s · 175 samples');
  assert.equal(await tab.frameAt(3, 0.39), 'malloc libc.so.6 Total 40.0% · 400 ms · 50 samples Self 40.0% · 400 ms');
  assert.match(await tab.frameAt(3, 0.41), /^walk app Total 20.0% .* Self 0.0%/);
  assert.equal(await tab.frameAt(3, 0.61), '');
  assert.match(await tab.text('#summary'), /^1.00 s of cpu in 2.00 s \(0.50 cores\)/);
  assert.match(await tab.text('#health'), /175 samples at 194 Hz, 88.9% rooted, 88.9% named, 3 lost/);
  await tab.page.click('#first-remark');
  assert.match(await tab.text('#all-remarks'), /Raise -b.*A static child was not profiled/);
});

scenario('a click zooms, Back undoes it, and the keys do the same', async (tab) => {
  await tab.open(html);
  await tab.clickFrame(2, 0.3);
  assert.match(await tab.frameAt(3, 0.6), /^malloc .* Of zoom 66.7%/);
  await tab.back();
  assert.match(await tab.text('#scope'), /^Click a frame/);
  await tab.page.mouse.move(0, 0);
  await tab.press('ArrowDown', 'ArrowDown', 'ArrowRight', 'Enter');
  assert.match(await tab.text('#scope'), /^Zoom: parse 10.0% · 100 ms/);
  await tab.press('Backspace');
  assert.match(await tab.text('#scope'), /^Zoom: main 70.0%/);
  await tab.press('Escape');
  assert.match(await tab.frameAt(1, 0.75), /Total 10.0%/);
});

scenario('the inverted graph starts from the running functions', async (tab) => {
  await tab.open(html);
  await tab.press('i');
  assert.match(await tab.frameAt(1, 0.1), /^malloc .* 40.0%/);
  assert.match(await tab.frameAt(1, 0.5), /^walk .* 30.0%/);
  assert.match(await tab.frameAt(2, 0.65), /^start .* 10.0%/);
});

scenario('the options give the opening view, which can be undone', async (tab) => {
  await tab.open(written('.html', 'report', '-t', '--modules', '--reverse', typical));
  assert.match(await tab.frameAt(1, 0.1), /^\[main tid=10\] Total 70.0%/);
  await tab.clickFrame(2, 0.1);
  assert.match(await tab.text('#scope'), /^Zoom: libc.so.6`malloc 40.0%/);
  await tab.press('t', 'i');
  await tab.reloadWith('inverted=0');
  assert.match(await tab.frameAt(1, 0.1), /^main app Total 70.0%/);
});

scenario('dragging selects a range, and a lane its thread', async (tab) => {
  await tab.open(html);
  await tab.dragTimeline(75.5 / 2000, 149.5 / 2000);
  assert.match(await tab.text('#scope'), /^0.075 s to 0.150 s 500 ms · 75 samples/);
  assert.match(await tab.frameAt(3, 0.5), /^malloc .* Total 80.0%/);
  await tab.page.click('.lane:has-text("worker")');
  assert.match(await tab.frameAt(1, 0.9), /^start .* Total 100.0% · 100 ms/);
  await tab.dragTimeline(0.5, 0.9);
  assert.equal(await tab.text('#nothing'), 'No samples in this selection.');
  await tab.dragTimeline(0.5, 0.5);
  assert.match(await tab.frameAt(0, 0.5), /200 ms/);
  await tab.press('r', 'ArrowRight', 'ArrowRight', 'Shift+ArrowLeft');
  assert.match(await tab.text('#scope'), /^0.040 s to 0.200 s/);
});

scenario('events and states can be switched', async (tab) => {
  await tab.open(html);
  await tab.page.click('#events >> text=wall');
  assert.match(await tab.frameAt(2, 0.1), /^parse .* Total 25.0% · 500 ms/);
  assert.equal(await tab.page.isVisible('#timeline'), false);
  await tab.page.selectOption('#menu-label', 'sleeping');
  assert.match(await tab.frameAt(2, 0.9), /^parse .* Total 100.0% · 500 ms/);
});

scenario('a range stays through every event, and one without times says so', async (tab) => {
  await tab.open(mixed, '#event=alloc&range=0.5-1');
  await tab.press('e');
  assert.match(await tab.text('#scope'), /^0.500 s to 1.000 s [\d,]+ · \d+ samples$/);
  assert.equal(await tab.page.isVisible('#range-marker'), true);
  await tab.press('e');
  assert.match(await tab.text('#scope'), /^0.500 s to 1.000 s .* alloc:live has no times, so this is the whole run$/);
});

scenario('a lone lock is named', async (tab) => {
  await tab.open(written('.html', 'report', '-e', 'lock', '--label', 'lock=queue_lock', recording('mixed')));
  assert.equal(await tab.page.isVisible('#menu-label'), true);
  assert.equal(await tab.page.textContent('#menu-label'), 'queue_lock (mutex)');
});

scenario("the page opens with the overview's findings, and own code is warm where libraries are cool", async (tab) => {
  await tab.open(html);
  const { findings } = JSON.parse(stacktap('report', '-o', 'json', typical));
  assert.ok(findings.length > 0);
  assert.equal(await tab.text('#findings'), findings.map(({ text }) => text).join(' '));
  const isWarm = async (level, across) => tab.colorAt(level, across).then(([red, , blue]) => red > blue);
  assert.deepEqual([await isWarm(2, 0.3), await isWarm(3, 0.3)], [true, false]);
});

scenario('--mine is a switch, which can be turned off again', async (tab) => {
  await tab.open(written('.html', 'report', '--mine', typical), '#search=malloc');
  assert.match(await tab.frameAt(2, 0.3), /^walk .* Self 40.0%/);
  assert.equal(await tab.text('#matched'), 'Matched 40.0% · 400 ms · 40.0% in frames that Mine hides');
  await tab.page.click('#switch-mine');
  assert.match(await tab.frameAt(3, 0.3), /^malloc/);
});

scenario('narrow frames keep the part of a name that tells them apart', async (tab) => {
  const names = [
    ...['storage::engine::Reader::fill()', 'storage::engine::Writer::fill()'],
    ...['void storage::engine::pack<int>(int)', 'void storage::engine::pack<char>(char)'],
    ...['com.example.shop.cart.Cart.total', 'github.com/example/shop/cart.(*Cart).Add', 'shop::cart::pricing::discount'],
  ];
  const lines = [...names.map((name) => `${name} 10\n`), 'other 20\n'];
  await tab.open(written('.html', 'report', scratchFile('.folded', lines.join(''))));
  const labels = await tab.labelsAt(1);
  assert.equal(new Set(labels.filter((label) => label.includes('pack'))).size, 2, labels.join());
  for (const part of ['Reader::fill', 'Writer::fill', 'total', 'Add', 'discount']) {
    assert.equal(labels.filter((label) => label.includes(part)).length, 1, `${part} in ${labels}`);
  }
});

scenario('--group puts stacks below the values of a label', async (tab) => {
  await tab.open(written('.html', 'report', '-e', 'wall', '--group', 'route', typical));
  assert.match(await tab.frameAt(1, 0.5), /^\[no route\] Total 75.0%/);
  assert.match(await tab.frameAt(1, 0.9), /^\[route=\/login\] Total 25.0%/);
  await tab.press('g');
  assert.match(await tab.frameAt(1, 0.9), /^main app Total 100.0%/);
});

scenario('a chosen theme is kept, and a narrow window does not overflow', async (tab) => {
  const ground = () => tab.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await tab.page.setViewportSize({ width: 360, height: 700 });
  await tab.open(html);
  assert.equal(await ground(), 'rgb(255, 255, 255)');
  await tab.press('b');
  await tab.reloadWith('theme=dark');
  assert.equal(await ground(), 'rgb(21, 24, 29)');
  for (const key of ['1', '2']) {
    await tab.press(key);
    assert.ok(await tab.page.evaluate(() => document.documentElement.scrollWidth <= document.documentElement.clientWidth));
  }
});

scenario('over HTTP, a reload keeps the view though the profile has changed', async (tab) => {
  let body = readFileSync(html);
  const server = createServer((_, response) => response.setHeader('Content-Type', 'text/html').end(body));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    await tab.open(`http://127.0.0.1:${server.address().port}/`);
    await tab.clickFrame(2, 0.3);
    await tab.page.fill('#search', 'malloc');
    body = readFileSync(written('.html', 'report', recording('lines', 'none.c'), typical));
    await tab.reloadWith('search=malloc');
    assert.match(await tab.text('#scope'), /^Zoom: walk 30.0% · 600 ms/);
    assert.equal(await tab.text('#matched'), 'Matched 20.0% · 400 ms · 66.7% of zoom');
  } finally {
    server.close().closeAllConnections();
  }
});

scenario('a URL that names what the profile lacks opens the whole of it', async (tab) => {
  await tab.open(html, '#event=x&tab=x&thread=x&label=x&range=x-&zoom=x.y&selected=x&sort=x&theme=x&%');
  assert.match(await tab.frameAt(1, 0.1), /^main app Total 70.0%/);
});

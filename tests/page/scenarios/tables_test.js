import assert from 'node:assert/strict';
import { recording, scratchFile, stacktap, written } from '../browser.js';
import { scenario } from '../tab.js';

const mixed = written('.html', 'report', recording('mixed'));

scenario('the function table sorts, and gives callers and callees', async (tab) => {
  await tab.open(written('.html', 'report', recording('typical')), '#tab=functions');
  assert.deepEqual((await tab.rows('#functions tbody tr')).slice(0, 2), [
    ['40.0% 400 ms', '6.6', '40.0% 400 ms', 'malloc', 'libc.so.6'],
    ['30.0% 300 ms', '6.2', '70.0% 700 ms', 'walk', 'app'],
  ]);
  await tab.press('ArrowDown');
  assert.equal(await tab.text('.callers'), 'Callers 60.0% main 20.0% walk 10.0% start');
  assert.equal(await tab.text('.callees'), 'Callees 40.0% malloc 20.0% walk');
  await tab.page.click('.callers >> text=main');
  assert.equal(await tab.text('.callees'), 'Callees 60.0% walk 10.0% parse');

  const names = async () => (await tab.rows('#functions tbody tr')).map((row) => row[3]);
  await tab.page.click('th >> text=Total');
  assert.deepEqual((await names()).slice(0, 3), ['main', 'walk', 'malloc']);
  await tab.page.click('th >> text=Function');
  await tab.page.click('th >> text=Function');
  await tab.page.fill('#search', 'ma');
  await tab.reloadWith('search=ma');
  assert.deepEqual(await names(), ['malloc', 'main']);
  await tab.page.click('text=Find in the flame graph');
  assert.equal(await tab.text('#matched'), 'Matched 70.0% · 700 ms');
});

scenario('hot lines come with their source, and inlined frames are marked', async (tab) => {
  const code = ['int main() {', '', '  hash();', '  a = b < c;', '}', '', 'void hash() {', '\th ^= x;', '}', '', 'secret'];
  const source = scratchFile('.c', code.join('\n'));
  const name = source.split('/').pop();
  await tab.open(written('.html', 'report', '--lines', recording('lines', source)));
  assert.match(await tab.frameAt(2, 0.5), new RegExp(`^hash app · ${name}:8 · inlined Total 75.0%`));
  assert.match(await tab.frameAt(1, 0.9), new RegExp(`^main app · ${name}:4 Total 25.0%`));
  await tab.press('3');
  assert.deepEqual(await tab.rows('#lines tbody tr'), [
    ['75.0% 750 ms', '75.0% 750 ms', `${name}:8`, 'h ^= x;', 'hash'],
    ['25.0% 250 ms', '25.0% 250 ms', `${name}:4`, 'a = b < c;', 'main'],
    ['–', '75.0% 750 ms', `${name}:3`, 'hash();', 'main'],
  ]);
  assert.match(await tab.text('.listing'), /^6 7void hash\(\) \{ 75.0%8 h \^= x; 9\} 10$/);
  assert.match(await tab.text('.source'), /This file is newer than the program/);
});

scenario('a listing says of each branch what -o source says', async (tab) => {
  const traced = recording('traced', scratchFile('.c', 'a\nb\nc\nd\ne\nf\ng\nwhile (more()) {}\n}\n'));
  await tab.open(written('.html', 'report', traced));
  await tab.press('3');
  const expected = 'taken 75.0% of 4, to line 8; 25.0% on to line 9';
  assert.equal(await tab.text('.listing .branch'), expected);
  assert.ok(stacktap('report', '-o', 'source', traced).includes(`11:  ${expected}`));
});

scenario('two static functions of one name each have their own details', async (tab) => {
  const callers = {};
  for (const place of ['util.c:1', 'parse.c:40']) {
    await tab.open(mixed, '#tab=functions&search=^helper$');
    await tab.page.click(`td >> text=helper (${place})`);
    await tab.reloadWith('selected=');
    assert.equal(await tab.text('#details h2'), `helper (${place})`);
    callers[place] = await tab.text('.callers');
  }
  assert.notEqual(callers['util.c:1'], callers['parse.c:40']);
});

scenario("a template's line is one row, with the figures of -o source", async (tab) => {
  await tab.open(mixed, '#tab=lines&search=sort.h:11');
  const [row, ...others] = await tab.rows('#lines tbody tr');
  assert.deepEqual(others, []);
  assert.match(row[4], /^std::sort<.* and 1 more$/);
  const hottest = [...stacktap('report', '-o', 'source', '--focus', 'std::sort', recording('mixed')).matchAll(/^ *\S+% +\S+% +sort.h:11 /gm)];
  assert.equal(hottest.length, 1);
  const [, self, total] = stacktap('report', '-o', 'source=99', recording('mixed')).match(/^ *(\S+%) +(\S+%) +sort.h:11 /m);
  assert.deepEqual([row[0].split(' ')[0], row[1].split(' ')[0]], [self, total]);
});

scenario('no table cuts off a name or a line number, even in a narrow window', async (tab) => {
  await tab.page.setViewportSize({ width: 400, height: 700 });
  await tab.open(mixed);
  for (const key of ['2', '3']) {
    await tab.press(key);
    const cells = await tab.page.$$eval('td.name, .neighbour .name', (all) =>
      all.filter((cell) => cell.offsetParent).map((cell) => [cell.textContent, cell.scrollWidth > cell.clientWidth]),
    );
    assert.ok(cells.length > 10);
    assert.deepEqual(cells.filter(([, isCut]) => isCut), []);
  }
});

scenario('with thousands of stacks, the table has the figures of -o flat, and grows as it is scrolled', async (tab) => {
  const large = recording('large', '3000', '6000');
  await tab.open(written('.html', 'report', large), '#tab=functions');
  const rows = (await tab.rows('#functions tbody tr')).slice(0, 50);
  const flat = stacktap('report', '-o', 'flat=50', large).split('\n').slice(1, 51);
  const expected = flat.map((line) => line.trim().split(/ +/)).map((cells) => [...cells.slice(0, 7), cells.at(-1)].join(' '));
  const figures = ([self, error, total, name]) => `${self.replace(' ', ` ${error} `)} ${total} ${name}`;
  assert.deepEqual(rows.map(figures), expected);
  await tab.page.$eval('#functions', (table) => (table.scrollTop = table.scrollHeight));
  await tab.page.waitForSelector('#functions tbody tr:nth-child(150)');
});

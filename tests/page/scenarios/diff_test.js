import assert from 'node:assert/strict';
import { scratchFile, written } from '../browser.js';
import { scenario } from '../tab.js';

scenario('a diff is red for more, blue for less, and grey within noise', async (tab) => {
  const before = scratchFile('.folded', 'main;slower 4000\nmain;same 3000\nmain;faster 2000\nmain;</script><b> 1000\n');
  const after = scratchFile('.folded', 'main;slower 6000\nmain;same 3010\nmain;faster 1000\n');
  await tab.open(written('.html', 'diff', before, after));
  const tint = async (across) => {
    const [red, , blue] = await tab.colorAt(2, across);
    return Math.abs(red - blue) < 30 ? 'grey' : red > blue ? 'red' : 'blue';
  };
  assert.deepEqual([await tint(0.3), await tint(0.7), await tint(0.9), await tint(0.98)], ['red', 'grey', 'blue', 'blue']);
  assert.match(await tab.frameAt(2, 0.3), /^slower Total 4,000 → 6,000 \+2,000 \(\+50.0%\) Self/);
  assert.match(await tab.frameAt(2, 0.7), /^same Total 3,000 → 3,010 \+10 \(\+0.3%\), within noise/);
  assert.match(await tab.frameAt(2, 0.98), /^<\/script><b> Total 1,000 → 0 -1,000 \(gone\)/);
  await tab.page.selectOption('#menu-widths', 'after');
  assert.match(await tab.frameAt(2, 0.98), /^faster/);

  await tab.page.click('#tab-functions');
  const verdicts = Object.fromEntries((await tab.rows('#functions tbody tr')).map((row) => [row[5], row[0]]));
  assert.deepEqual(verdicts, { slower: 'more', faster: 'less', '</script><b>': 'less', same: 'noise', main: 'noise' });
  assert.equal(await tab.text('.callers'), 'Callers +2,000 main');
});

scenario('in a diff, the Widths menu changes no figure', async (tab) => {
  const runs = ['main;kept 3000\nmain;gone 1000\n', 'main;kept 5000\nmain;new 2000\n'];
  await tab.open(written('.html', 'diff', ...runs.map((run) => scratchFile('.folded', run))), '#search=gone');
  await tab.press('ArrowDown', 'd');
  for (const widths of ['before', 'after', 'both']) {
    await tab.page.selectOption('#menu-widths', widths);
    assert.equal(await tab.text('#matched'), 'Matched 1,000 → 0 · -1,000');
    assert.equal(await tab.text('.callees'), 'Callees +2,000 kept +2,000 new -1,000 gone');
  }
});

scenario('a reversed diff blames the function that changed, and knows its callers', async (tab) => {
  const runs = ['_start;main;slower 1000\n_start;main;same 1000\n', '_start;main;slower 3000\n_start;main;same 1000\n'];
  await tab.open(written('.html', 'diff', '--reverse', ...runs.map((run) => scratchFile('.folded', run))));
  assert.equal(await tab.frameAt(1, 0.3), 'slower Total 1,000 → 3,000 +2,000 (+200.0%)');
  await tab.press('2');
  const verdicts = Object.fromEntries((await tab.rows('#functions tbody tr')).map((row) => [row[5], row[0]]));
  assert.deepEqual(verdicts, { slower: 'more', same: 'noise', main: 'in callees', _start: 'in callees' });
  assert.equal(await tab.text('.callers'), 'Callers +2,000 main');
});

scenario('a diff of fractions keeps them', async (tab) => {
  const runs = ['main;a 0.25\nmain;b 0.0001\n', 'main;a 150.5\nmain;b 0.0002\n'];
  await tab.open(written('.html', 'diff', ...runs.map((run) => scratchFile('.folded', run))), '#search=^b$');
  assert.match(await tab.text('#summary'), /: 0.25 → 150.5 /);
  assert.equal(await tab.text('#matched'), 'Matched 0.0001 → 0.0002 · +0.0001');
});

import assert from 'node:assert/strict';
import { scratchFile, written } from './browser.js';
import { scenario } from './tab.js';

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

import assert from 'node:assert/strict';
import { pathToFileURL } from 'node:url';
import { recording, scratchFile, written } from '../browser.js';
import { scenario } from '../tab.js';

/** The frames of the SVG for these arguments of `report`, once the browser has parsed it as XML. */
async function framesOf({ page }, ...args) {
  await page.goto(pathToFileURL(written('.svg', 'report', ...args)).href);
  assert.equal(await page.locator('parsererror, script, b').count(), 0);
  return page.$$eval('g', (groups) =>
    groups.map((group) => {
      const { x, y, width } = group.querySelector('rect').getBBox();
      const textWidth = group.querySelector('text')?.getBBox().width ?? 0;
      return { title: group.querySelector('title').textContent, x, y, width, textWidth };
    }),
  );
}

scenario('the SVG has each frame below its caller, at its width', async (tab) => {
  const frames = await framesOf(tab, recording('typical'));
  const [all, main, walk, parse] = ['all (1.00 s, 100.0%)', 'main (700 ms, 70.0%)', 'walk (600 ms, 60.0%)', 'parse (100 ms, 10.0%)'].map(
    (title) => frames.find((frame) => frame.title === title),
  );
  assert.ok(all.y < main.y && main.y < walk.y && walk.y === parse.y);
  assert.equal((walk.width / all.width).toFixed(2), '0.60');
  assert.equal(((parse.x - all.x) / all.width).toFixed(2), '0.60');
});

scenario('the SVG keeps odd names as text', async (tab) => {
  const frames = await framesOf(tab, '-t', recording('odd'));
  assert.ok(frames[2].title.startsWith('</script><b>\\x1b\\xff\\xef\\xbf\\xbf&amp;"'));
});

scenario("the SVG's text stays in its boxes, and it says what it leaves out", async (tab) => {
  const frames = await framesOf(tab, recording('large', '150', '20000'));
  assert.deepEqual(frames.filter(({ width, textWidth }) => textWidth > width), []);
  assert.match(await tab.page.textContent('svg'), /Frames under 0.04% are not drawn/);
  const deep = await framesOf(tab, scratchFile('.folded', `${'f;'.repeat(999)}f 2199\ntiny 1\n`));
  assert.equal(deep.length, 1 + 256 + 1);
  assert.equal(deep.at(-1).title, 'tiny (1, <0.1%)');
  assert.match(await tab.page.textContent('svg'), /Only 256 levels are drawn/);
});

scenario("the SVG's tooltips have whole names, and no label is only dots", async (tab) => {
  const frames = await framesOf(tab, '--reverse', recording('mixed'));
  assert.ok(frames.some(({ title }) => title.startsWith('void std::sort<int*>(int*, int*) (')));
  const labels = await tab.page.$$eval('g text', (texts) => texts.map((text) => text.textContent));
  assert.ok(labels.some((label) => label.includes('…')));
  assert.deepEqual(labels.filter((label) => !/\w.*\w/.test(label)), []);
});

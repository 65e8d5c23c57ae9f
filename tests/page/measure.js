// node measure.js [RECORDING]: how long the page takes to open and to answer. Without a file, on 100,000 stacks.
import { statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { launchers, recording, written } from './browser.js';

const RUNS = 3;

/** Runs in the page. Each figure is the median of the milliseconds from an input until its frame is drawn. */
async function timeActions() {
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const press = (key) => dispatchEvent(new KeyboardEvent('keydown', { key }));
  const [flame, canvas, search] = ['flame', 'flame-canvas', 'search'].map((id) => document.getElementById(id));
  const { left, top } = canvas.getBoundingClientRect();
  const pointer = (type, x) => canvas.dispatchEvent(new PointerEvent(type, { clientX: left + x, clientY: top + 130 }));
  const actions = {
    hover: (turn) => pointer('pointermove', 100 * turn),
    scroll: (turn) => (flame.scrollTop = turn % 2 ? 0 : 100),
    zoom: (turn) => (turn % 2 ? press('0') : pointer('click', 100 * turn)),
    search: (turn) => Object.assign(search, { value: turn < 9 ? `e_${turn}` : '' }).dispatchEvent(new Event('input')),
    invert: () => press('i'),
    range: (turn) => (location.hash = turn < 9 ? `range=0-${10 * turn + 10}` : ''),
    table: (turn) => press(turn % 2 ? '1' : '2'),
  };
  const figures = {};
  for (const [name, act] of Object.entries(actions)) {
    const times = [];
    for (let turn = 0; turn < 10; turn++) {
      await drawn();
      const start = performance.now();
      act(turn);
      await drawn();
      times.push(performance.now() - start);
    }
    figures[name] = times.sort((a, b) => a - b)[times.length / 2];
  }
  return figures;
}

const html = written('.html', 'report', process.argv[2] ?? recording('large', '100000', '150000'));
const browser = await launchers.chromium();
const runs = [];
for (let run = 0; run < RUNS; run++) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 } });
  await page.addInitScript(() => {
    window.opened = new Promise((done) => {
      const check = () =>
        document.getElementById('page')?.hidden === false ? setTimeout(() => done(performance.now())) : requestAnimationFrame(check);
      check();
    });
  });
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  await page.goto(pathToFileURL(html).href);
  const open = await page.evaluate(() => window.opened);
  const { metrics } = await session.send('Performance.getMetrics');
  const cpu = 1000 * metrics.find(({ name }) => name === 'TaskDuration').value;
  runs.push({ open, 'open-cpu': cpu, ...(await page.evaluate(timeActions)) });
  await page.close();
}
await browser.close();

console.log(`size\t${Math.round(statSync(html).size / 1024)} KB`);
for (const name of Object.keys(runs[0])) {
  console.log(`${name}\t${runs.map((run) => run[name]).sort((a, b) => a - b)[RUNS >> 1].toFixed(0)} ms`);
}

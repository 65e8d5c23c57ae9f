// All text has the contrast of 4.5 that WCAG asks for, on what is really behind it.
import assert from 'node:assert/strict';
import { recording, scratchFile, written } from '../browser.js';
import { scenario } from '../tab.js';

/** Runs in the page. Returns each text on the screen, drawn or in the document, with its contrast. */
function measureContrasts() {
  const probe = document.createElement('canvas').getContext('2d', { willReadFrequently: true });
  const luminanceOf = (layers) => {
    for (const color of layers) {
      probe.fillStyle = color;
      probe.fillRect(0, 0, 1, 1);
    }
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...probe.getImageData(0, 0, 1, 1).data].map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const contrast = (color, grounds) => {
    const [text, ground] = [luminanceOf([...grounds, color]), luminanceOf(grounds)];
    return (Math.max(text, ground) + 0.05) / (Math.min(text, ground) + 0.05);
  };
  const groundsOf = (element) => {
    if (!element) return [];
    const style = getComputedStyle(element);
    const bar = element.classList.contains('bar') ? [style.getPropertyValue('--heat')] : [];
    return [...groundsOf(element.parentElement), style.backgroundColor, ...bar];
  };
  const canvas = document.getElementById('flame-canvas');
  const drawn = (canvas.offsetParent ? window.drawnTexts : []).map(({ text, x, y, color }) => {
    const [red, green, blue, alpha] = canvas.getContext('2d').getImageData(x, Math.max(y - 9, 0), 1, 1).data;
    return [text, contrast(color, [...groundsOf(canvas), `rgb(${red} ${green} ${blue} / ${alpha / 255})`])];
  });
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  const written = [...document.querySelectorAll('#page *')].filter((element) => element.offsetParent && hasText(element));
  return [...drawn, ...written.map((element) => [element.textContent, contrast(getComputedStyle(element).color, groundsOf(element))])];
}

const mixed = written('.html', 'report', recording('mixed'));
const narrow = Array.from({ length: 1000 }, (_, index) => `main;f${index} 1\n`).join('');
const runs = ['main;a;slower 4000\nmain;same 3000\nmain;b;faster 3000\n', 'main;a;slower 9000\nmain;same 3010\n'];
const diff = written('.html', 'diff', ...runs.map((run) => scratchFile('.folded', run + narrow)));

scenario('text has enough contrast, light and dark', async (tab) => {
  for (const [file, views] of [
    [mixed, ['inverted=1', 'search=parse&range=0.5-1&details=1', 'tab=functions', 'tab=lines&search=(']],
    [diff, ['', 'search=same', 'tab=functions']],
  ]) {
    await tab.open(file);
    for (const view of views.flatMap((each) => [`${each}&theme=light`, `${each}&theme=dark`])) {
      await tab.page.evaluate((hash) => new Promise((done) => (addEventListener('hashchange', () => done()), (location.hash = hash))), view);
      const contrasts = JSON.parse(await tab.page.evaluate(`JSON.stringify((${measureContrasts})())`));
      assert.ok(contrasts.length > 10);
      assert.deepEqual(contrasts.filter(([, contrast]) => !(contrast >= 4.5)), [], view);
    }
  }
});

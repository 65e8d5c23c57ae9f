// A browser tab, used as a reader would: by pointer and keys, reading what is on the screen.
import assert from 'node:assert/strict';
import { pathToFileURL } from 'node:url';

const ROW_HEIGHT = 20;
const WINDOW = { width: 1200, height: 700 };
let visitCount = 0;

export const scenarios = [];

/** Lists a test, whose body gets a Tab. */
export function scenario(name, body) {
  scenarios.push({ name, body });
}

/** Runs in each document before its scripts. It keeps the text that canvases draw, with its colour and its ground. */
function watchCanvases() {
  const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
  window.drawnTexts = [];
  CanvasRenderingContext2D.prototype.clearRect = function (...args) {
    if (this.canvas.id === 'flame-canvas') window.drawnTexts = [];
    clearRect.apply(this, args);
  };
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y, room) {
    if (text) window.drawnTexts.push({ text, x, y, color: this.fillStyle });
    fillText.call(this, text, x, y, room);
  };
}

/** All tests share one tab, since opening another costs as much as a test does. */
export class Tab {
  faults = [];

  static async create(browser) {
    const page = await (await browser.newContext({ viewport: WINDOW })).newPage();
    await page.addInitScript(watchCanvases);
    return new Tab(page);
  }

  constructor(page) {
    this.page = page;
    // A browser logs an answer of 503, which a live page expects, and Firefox logs a stream that is cut short.
    const note = (text) => /^Failed to (load|read data)/.test(text) || this.faults.push(text);
    page.on('pageerror', (error) => note(error.stack));
    page.on('console', (message) => message.type() === 'error' && note(message.text()));
    page.on('request', (request) => {
      const isOwn = request.isNavigationRequest() || request.url().startsWith('data:') || request.url() === page.url().split('#')[0];
      if (!isOwn) this.faults.push(request.url());
    });
  }

  /** Fails if a page has an error, or asks for anything but itself. */
  async lend(body) {
    this.faults = [];
    try {
      await body(this);
    } finally {
      if (this.page.viewportSize().width !== WINDOW.width) await this.page.setViewportSize(WINDOW);
    }
    assert.deepEqual(this.faults, []);
  }

  /** Loads the file anew, whatever the tab shows. */
  async visit(file, fragment = '') {
    await this.page.mouse.move(0, 0);
    await this.page.goto(`${file.startsWith('http:') ? file : pathToFileURL(file)}?${++visitCount}${fragment}`);
  }

  async open(file, fragment = '') {
    await this.visit(file, fragment);
    await this.until(() => document.getElementById('page')?.hidden === false);
  }

  /** Waits for a function that runs in the page to return true. */
  until(condition, argument) {
    return this.page.waitForFunction(condition, argument, { polling: 20 });
  }

  untilText(selector, pattern) {
    return this.until(([where, what]) => new RegExp(what).test(document.querySelector(where).textContent), [selector, pattern.source]);
  }

  /** Waits first for the URL to have `part`. */
  async reloadWith(part) {
    await this.until((wanted) => location.hash.includes(wanted), part);
    await this.page.reload();
    await this.until(() => document.getElementById('page')?.hidden === false);
  }

  back() {
    return this.page.evaluate(() => new Promise((done) => (addEventListener('hashchange', () => done()), history.back())));
  }

  /** The labels that the flame graph shows at a level, from left to right. */
  async labelsAt(level) {
    const texts = await this.page.evaluate(() => window.drawnTexts);
    return texts.filter(({ y }) => Math.floor(y / ROW_HEIGHT) === level).map(({ text }) => text);
  }

  async text(selector) {
    return (await this.page.evaluate((where) => document.querySelector(where).innerText, selector)).replace(/\s+/g, ' ').trim();
  }

  /** The text of each cell of each of the rows. */
  rows(selector) {
    const cellText = (cell) => [...cell.childNodes].map((node) => node.textContent).join(' ');
    return this.page.evaluate(
      `[...document.querySelectorAll(${JSON.stringify(selector)})].map((row) => [...row.children].map(${cellText}))`,
    );
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  boundsOf(selector) {
    return this.page.evaluate((where) => document.querySelector(where).getBoundingClientRect().toJSON(), selector);
  }

  /** Moves the pointer to a level of the flame graph, a share of the way `across`. */
  async pointAt(level, across) {
    const { x, y, width } = await this.boundsOf('#flame-extent');
    await this.page.mouse.move(x + across * width, y + (level + 0.5) * ROW_HEIGHT);
  }

  /** What the tooltip says there; empty if there is no frame. */
  async frameAt(level, across) {
    await this.pointAt(level, across);
    return this.page.evaluate(() => (tooltip.hidden ? '' : tooltip.innerText.replace(/\s+/g, ' ').trim()));
  }

  async clickFrame(level, across) {
    await this.pointAt(level, across);
    await this.page.mouse.down();
    await this.page.mouse.up();
  }

  /** Red, green and blue, from above the frame's text. */
  colorAt(level, across) {
    const read = (canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data];
    return this.page.$eval('#flame-canvas', read, [across, level * ROW_HEIGHT + 1]);
  }

  async dragTimeline(from, to) {
    const { x, y, width } = await this.boundsOf('#track');
    await this.page.mouse.move(x + from * width, y + 10);
    await this.page.mouse.down();
    await this.page.mouse.move(x + to * width, y + 10);
    await this.page.mouse.up();
  }
}

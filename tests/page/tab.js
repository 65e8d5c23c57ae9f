// A browser tab, used as a reader would: by pointer and keys, reading what is on the screen.
import assert from 'node:assert/strict';
import { pathToFileURL } from 'node:url';

const ROW_HEIGHT = 20;

export const scenarios = [];

/** Lists a test, whose body gets a Tab. */
export function scenario(name, body) {
  scenarios.push({ name, body });
}

export class Tab {
  /** Fails if a page has an error, or asks for anything but itself. */
  static async lend(context, body) {
    const page = await context.newPage();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.stack));
    page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
    page.on('request', (request) => request.isNavigationRequest() || faults.push(request.url()));
    try {
      await body(new Tab(page));
    } finally {
      await page.close();
      assert.deepEqual(faults, []);
    }
  }

  constructor(page) {
    this.page = page;
  }

  async open(file, fragment = '') {
    await this.page.goto((file.startsWith('http:') ? file : pathToFileURL(file)) + fragment);
    await this.page.waitForSelector('#page');
  }

  /** Waits first for the URL to have `part`. */
  async reloadWith(part) {
    await this.page.waitForURL((url) => url.hash.includes(part));
    await this.page.reload();
    await this.page.waitForSelector('#page');
  }

  async text(selector) {
    return (await this.page.innerText(selector)).replace(/\s+/g, ' ').trim();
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

  /** Moves the pointer to a level of the flame graph, a share of the way `across`. */
  async pointAt(level, across) {
    const { x, y, width } = await this.page.locator('#flame-extent').boundingBox();
    await this.page.mouse.move(x + across * width, y + (level + 0.5) * ROW_HEIGHT);
  }

  /** What the tooltip says there; empty if there is no frame. */
  async frameAt(level, across) {
    await this.pointAt(level, across);
    return (await this.page.isVisible('#tooltip')) ? this.text('#tooltip') : '';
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
    const { x, y, width } = await this.page.locator('#track').boundingBox();
    await this.page.mouse.move(x + from * width, y + 10);
    await this.page.mouse.down();
    await this.page.mouse.move(x + to * width, y + 10);
    await this.page.mouse.up();
  }
}

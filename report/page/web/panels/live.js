// The page of `serve`: it asks for itself again and again, and takes the new profile out of the answer.
import { loadProfile } from '../base/data.js';
import { byId } from '../base/dom.js';

const UPDATE_INTERVAL = 5000;
const INTERVAL_WHILE_DOWN = 1500;
/** Each answer costs the server's machine CPU time, so slow ones are followed by a pause this many times as long. */
const REST_FACTOR = 10;
const LONGEST_INTERVAL = 30_000;

/** @param {string} text */
function showNotice(text) {
  const notice = byId('notice', HTMLElement);
  if (notice.textContent !== text) notice.textContent = text;
}

export class Live {
  paused = false;
  pointerIsDown = false;
  timer = 0;
  lastAnswerTime = 0;

  /** @param {(profile: import('../base/data.js').Profile) => void} show */
  constructor(show) {
    this.show = show;
    this.control = byId('pause', HTMLElement);
    this.control.hidden = false;
    this.control.addEventListener('click', () => this.togglePause());
    for (const type of ['pointerdown', 'pointerup', 'pointermove']) {
      addEventListener(type, (event) => (this.pointerIsDown = /** @type {PointerEvent} */ (event).buttons > 0));
    }
    document.addEventListener('visibilitychange', () => this.updateIn(0));
    this.updateIn(byId('names', HTMLScriptElement).text ? UPDATE_INTERVAL : INTERVAL_WHILE_DOWN);
  }

  /** A live page that was saved to a file is an ordinary one. */
  static get applies() {
    return document.body.dataset.live === 'true' && location.protocol.startsWith('http');
  }

  togglePause() {
    this.paused = !this.paused;
    this.control.setAttribute('aria-pressed', String(this.paused));
    this.control.textContent = this.paused ? 'Paused' : 'Pause';
    this.updateIn(0);
  }

  /** @param {number} delay */
  updateIn(delay) {
    clearTimeout(this.timer);
    this.timer = this.paused || document.hidden ? 0 : setTimeout(() => this.update(), delay);
  }

  async update() {
    const [timer, start] = [this.timer, performance.now()];
    const { notice, title, profile } = await this.ask();
    if (timer !== this.timer) return;
    showNotice(notice);
    // Nothing moves in the middle of a drag or a click.
    if (profile && !this.pointerIsDown) {
      document.title = title;
      this.show(profile);
    }
    // One slow answer says little: the first has to load the symbols.
    const answerTime = performance.now() - start;
    const rest = Math.min(REST_FACTOR * Math.min(answerTime, this.lastAnswerTime), LONGEST_INTERVAL);
    this.lastAnswerTime = answerTime;
    this.updateIn(profile ? Math.max(UPDATE_INTERVAL, rest) : INTERVAL_WHILE_DOWN);
  }

  async ask() {
    try {
      const response = await fetch(location.pathname + location.search, { cache: 'no-store' });
      const text = await response.text();
      const page = new DOMParser().parseFromString(text, 'text/html');
      const notice = page.getElementById('notice')?.textContent ?? `${response.status}: ${page.body.textContent}`;
      return { notice, title: page.title, profile: await loadProfile(page) };
    } catch {
      return { notice: 'stacktap serve does not answer. This page keeps asking.', title: '', profile: null };
    }
  }
}

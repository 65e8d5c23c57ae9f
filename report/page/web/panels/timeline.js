// The timeline's panel: a lane for each thread, in which dragging selects a range.
import { button, byId, cssValue, element, freshContext } from '../base/dom.js';
import { formatShare, formatTime } from '../base/format.js';
import { Inputs } from '../base/memo.js';
import { rangeOf, timeOfStep } from '../model/time_range.js';

/** @typedef {import('../model/time_range.js').Steps} Steps */

const LANE_HEIGHT = 22;
const LEAST_DRAG = 3;
const LEAST_MARK_DISTANCE = 70;

export class Timeline {
  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    this.model = model;
    this.panel = byId('timeline', HTMLElement);
    this.titles = byId('lane-titles', HTMLElement);
    this.track = byId('track', HTMLElement);
    this.marker = byId('range-marker', HTMLElement);
    this.titleInputs = new Inputs();
    this.paintInputs = new Inputs();
    /** Where the pointer went down, and the range that it moves, if it does. */
    this.drag = /** @type {{x: number, moved: Steps | null} | null} */ (null);

    new ResizeObserver(() => this.render()).observe(this.track);
    this.track.addEventListener('pointerdown', (event) => this.startDrag(event));
    this.track.addEventListener('pointermove', (event) => this.drag && this.mark(this.dragged(event)));
    this.track.addEventListener('pointerup', (event) => {
      if (this.drag) this.choose(this.dragged(event));
    });
    this.track.addEventListener('lostpointercapture', () => {
      this.drag = null;
      model.onChange();
    });
    this.track.addEventListener('keydown', (event) => this.moveByKey(event));
  }

  render() {
    const { model } = this;
    const lanes = model.lanes();
    this.panel.hidden = lanes.threads.length === 0;
    if (this.panel.hidden) return;
    if (this.titleInputs.changed(lanes)) this.titles.replaceChildren(...lanes.threads.map((each) => this.titleOf(each)));
    const { thread, steps } = model.selection();
    const shares = model.threadShares();
    lanes.threads.forEach((each, lane) => {
      const title = this.titles.children[lane];
      title.setAttribute('aria-pressed', String(each === thread));
      title.children[1].textContent = formatShare(each < 0 ? Number(shares.some(Boolean)) : shares[each]);
    });
    const width = this.track.clientWidth;
    if (width > 0 && this.paintInputs.changed(lanes, thread, model.search(), model.dark, width)) {
      this.paint(width);
      this.drawAxis(width);
    }
    if (!this.drag) this.mark(steps);
  }

  /** @param {number} thread -1 for all */
  titleOf(thread) {
    const { model } = this;
    const name = model.profile.threads[thread] ?? '';
    const title = name || 'All threads';
    const toggle = () => model.go({ thread: model.view.thread === name ? '' : name });
    return Object.assign(button('lane', toggle, element('span', '', title), element('span', 'muted')), { title });
  }

  /** @param {number} width */
  paint(width) {
    const { model } = this;
    const { thread } = model.selection();
    const { lanes, binWidth } = model.lanes().bins(width, model.search());
    const context = freshContext(byId('track-canvas', HTMLCanvasElement), width, lanes.length * LANE_HEIGHT);
    // The threads share a scale, so that they can be compared. The lane of all has its own.
    const peaks = lanes.map(({ all }) => Math.max(...all));
    const threadPeak = Math.max(...peaks.slice(1));
    const [ground, activity, match] = ['--panel', '--activity', '--match'].map(cssValue);
    lanes.forEach(({ all, matched }, lane) => {
      const bottom = (lane + 1) * LANE_HEIGHT - 1;
      const scale = (LANE_HEIGHT - 2) / (lane === 0 ? peaks[0] : threadPeak);
      const drawBars = (/** @type {Float64Array} */ weights, /** @type {string} */ color) => {
        context.fillStyle = color;
        weights.forEach((weight, bin) => {
          if (weight === 0) return;
          const [left, right] = [Math.round(bin * binWidth), Math.round((bin + 1) * binWidth)];
          context.fillRect(left, bottom, right - left, -Math.max(weight * scale, 1));
        });
      };
      context.globalAlpha = thread < 0 || model.lanes().threads[lane] === thread ? 1 : 0.35;
      context.fillStyle = ground;
      context.fillRect(0, bottom, width, 2 - LANE_HEIGHT);
      drawBars(all, activity);
      drawBars(matched, match);
    });
  }

  /** @param {number} width */
  drawAxis(width) {
    const { profile } = this.model;
    const start = timeOfStep(profile, 0);
    const span = timeOfStep(profile, profile.timeline.steps) - start;
    const least = (span * LEAST_MARK_DISTANCE) / width;
    const decade = 10 ** Math.floor(Math.log10(least));
    const distance = decade * ([1, 2, 5].find((digit) => digit * decade >= least) ?? 10);
    const marks = [];
    for (let time = Math.ceil(start / distance) * distance; time < start + span - least / 2; time += distance) {
      marks.push(element('span', '', formatTime(time, distance, profile.timeline.clock)));
      marks[marks.length - 1].style.left = `${((time - start) / span) * width}px`;
    }
    byId('axis', HTMLElement).replaceChildren(...marks);
  }

  /** @param {Steps | null} steps */
  mark(steps) {
    this.marker.hidden = !steps;
    if (!steps) return;
    const percent = (/** @type {number} */ count) => `${(100 * count) / this.model.profile.timeline.steps}%`;
    Object.assign(this.marker.style, { left: percent(steps.first), width: percent(steps.end - steps.first) });
  }

  /** @param {Steps | null} steps */
  choose(steps) {
    this.drag = null;
    this.model.go({ range: steps ? rangeOf(this.model.profile, steps) : '' });
  }

  /** @param {PointerEvent} event */
  startDrag(event) {
    if (event.button !== 0) return;
    this.drag = { x: event.clientX, moved: event.shiftKey ? this.model.selection().steps : null };
    this.track.setPointerCapture(event.pointerId);
  }

  /**
   * The range that the drag has made so far; none for a click.
   * @param {PointerEvent} event
   */
  dragged({ clientX }) {
    if (!this.drag || Math.abs(clientX - this.drag.x) < LEAST_DRAG) return null;
    const { steps } = this.model.profile.timeline;
    const { left, width } = this.track.getBoundingClientRect();
    const [from, to] = [this.drag.x, clientX].map((x) => Math.max(0, Math.min((x - left) / width, 1)) * steps);
    if (this.drag.moved) return this.shifted(this.drag.moved, Math.round(to - from));
    return { first: Math.floor(Math.min(from, to)), end: Math.ceil(Math.max(from, to)) };
  }

  /**
   * @param {Steps} range
   * @param {number} offset
   */
  shifted({ first, end }, offset) {
    const possible = Math.max(-first, Math.min(offset, this.model.profile.timeline.steps - end));
    return { first: first + possible, end: end + possible };
  }

  /**
   * The arrows move the range, and with Shift its end.
   * @param {KeyboardEvent} event
   */
  moveByKey(event) {
    if (!['ArrowLeft', 'ArrowRight'].includes(event.key) || event.altKey) return;
    event.preventDefault();
    const { profile } = this.model;
    const { steps } = profile.timeline;
    const offset = (event.key === 'ArrowLeft' ? -1 : 1) * Math.ceil(steps / 50);
    const range = this.model.selection().steps;
    let next = { first: 0, end: Math.ceil(steps / 10) };
    if (range && event.shiftKey) next = { first: range.first, end: Math.max(range.first + 1, Math.min(range.end + offset, steps)) };
    else if (range) next = this.shifted(range, offset);
    this.model.edit('range', rangeOf(profile, next));
  }
}

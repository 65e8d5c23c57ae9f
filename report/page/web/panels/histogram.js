// The histogram of a span's calls. A click or a drag in it narrows the view to the calls that took so long.
import { byId, element } from '../base/dom.js';
import { formatAmount, formatCount, formatPlural } from '../base/format.js';
import { Inputs } from '../base/memo.js';

/** Under so many bins, every bound has a label. */
const MOST_BOUND_LABELS = 10;

export class Histogram {
  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    this.model = model;
    this.bars = byId('span-bars', HTMLElement);
    this.inputs = new Inputs();
    /** The bin in which the pointer went down. */
    this.anchor = -1;
    addEventListener('pointerup', () => {
      if (this.anchor >= 0) model.finishEdit();
      this.anchor = -1;
    });
  }

  render() {
    const { span } = this.model.profile;
    byId('span', HTMLElement).hidden = !span.title;
    if (this.inputs.changed(span)) this.describe();
    const { bins } = this.model.selection();
    this.bars.classList.toggle('narrowed', Boolean(bins));
    span.counts.forEach((_, bin) => {
      this.bars.children[bin].setAttribute('aria-pressed', String(bins !== null && bin >= bins.first && bin < bins.end));
    });
  }

  describe() {
    const { title, remarks, causesTitle, causes, counts } = this.model.profile.span;
    byId('span-title', HTMLElement).textContent = title;
    byId('span-causes', HTMLElement).replaceChildren(
      element('h2', '', causesTitle),
      ...causes.map((cause) => element('p', '', cause)),
      ...remarks.map((remark) => element('p', 'muted', remark)),
    );
    this.bars.replaceChildren(...counts.map((_, bin) => this.barOf(bin)));
  }

  /** @param {number} bin */
  barOf(bin) {
    const { bounds, counts, estimated } = this.model.profile.span;
    const [from, to] = [bounds[bin], bounds[bin + 1]].map((time) => formatAmount(time, 'nanoseconds'));
    const calls = counts[bin] + estimated[bin];
    // By the logarithm, since the few slow calls are the point.
    const column = element('i', '');
    column.style.height = `${(36 * Math.log1p(calls)) / Math.log1p(Math.max(...counts, ...estimated, calls))}px`;
    const count = calls === 0 ? '' : `${estimated[bin] > 0 ? '~' : ''}${formatCount(calls)}`;
    const hasLabel = bin % Math.ceil(counts.length / MOST_BOUND_LABELS) === 0;
    const bar = element('button', '', element('b', '', count), column, element('span', '', hasLabel ? from : ''));
    bar.title = `${formatPlural(calls, 'call')} of ${from} to ${to}${estimated[bin] > 0 ? `, ${estimated[bin]} of them estimated` : ''}`;
    bar.setAttribute('aria-label', bar.title);
    bar.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      bar.releasePointerCapture(event.pointerId);
      this.anchor = bin;
      this.pick(bin, event.shiftKey);
    });
    bar.addEventListener('pointerenter', () => this.anchor >= 0 && this.model.edit('took', this.timesOf(this.anchor, bin)));
    // A click without a pointer comes from the keyboard.
    bar.addEventListener('click', (event) => {
      if (event.detail > 0) return;
      this.pick(bin, event.shiftKey);
      this.model.finishEdit();
    });
    return bar;
  }

  /**
   * Picks the bin, or widens the selection to it. A second time, it clears the selection.
   * @param {number} bin
   * @param {boolean} widens
   */
  pick(bin, widens) {
    const { bins } = this.model.selection();
    const took = widens && bins ? this.timesOf(Math.min(bins.first, bin), Math.max(bins.end - 1, bin)) : this.timesOf(bin, bin);
    this.model.edit('took', took === this.model.view.took ? '' : took);
  }

  /**
   * @param {number} one
   * @param {number} other
   */
  timesOf(one, other) {
    const { bounds } = this.model.profile.span;
    return `${bounds[Math.min(one, other)]}-${bounds[Math.max(one, other) + 1]}`;
  }
}

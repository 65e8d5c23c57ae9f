// The lines that say what is shown, and how far to trust it.
import { button, byId, element } from '../base/dom.js';
import { formatDifference, formatSeconds, formatShare } from '../base/format.js';
import { Inputs } from '../model/model.js';

export class Status {
  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    this.model = model;
    this.eventInputs = new Inputs();
    const title = byId('title', HTMLElement);
    title.textContent = title.title = model.profile.title;
  }

  render() {
    const selection = this.model.selection();
    if (this.eventInputs.changed(selection.event)) this.describeEvent(selection.event);
    const chips = this.chips();
    const scope = byId('scope', HTMLElement);
    scope.replaceChildren(...chips, element('span', 'muted', this.describeScope(chips.length > 0)));
    byId('matched', HTMLElement).textContent = this.describeMatches();
    const nothing = byId('nothing', HTMLElement);
    nothing.hidden = selection.weight > 0 || this.model.tab !== 'flame';
    nothing.textContent = chips.length > 0 ? 'No samples in this selection.' : selection.event.health;
  }

  /** @param {import('../base/data.js').ProfileEvent} event */
  describeEvent({ summary, health, remarks }) {
    byId('summary', HTMLElement).textContent = summary;
    byId('health', HTMLElement).textContent = health;
    byId('remarks', HTMLElement).hidden = remarks.length === 0;
    byId('first-remark', HTMLElement).textContent = remarks.length > 1 ? `${remarks.length} notes: ${remarks[0]}` : remarks[0];
    byId('all-remarks', HTMLElement).replaceChildren(...remarks.map((remark) => element('li', '', remark)));
  }

  /** A button for each thing that narrows the view, which undoes it. */
  chips() {
    const { model } = this;
    const { thread, label, steps } = model.selection();
    const { start, step } = model.profile.timeline;
    const zoomed = model.tab === 'flame' && model.zoomed();
    const time = (/** @type {number} */ index) => formatSeconds(start + index * step, step);
    const texts = {
      range: steps && `${time(steps.first)} to ${time(steps.end)}`,
      thread: thread >= 0 && model.view.thread,
      label: label >= 0 && model.view.label,
      zoom: zoomed && zoomed.parent && `Zoom: ${model.frames().get(zoomed.frame).brief}`,
    };
    return Object.entries(texts).flatMap(([field, text]) =>
      text ? [button('chip', () => model.go({ [field]: '' }), text)] : [],
    );
  }

  /** @param {boolean} narrowed */
  describeScope(narrowed) {
    const { model } = this;
    const selection = model.selection();
    if (!narrowed || model.profile.comparison) {
      if (model.tab !== 'flame') return 'Click a row for its callers and callees, or a heading to sort.';
      return model.inverted ? 'Each function is above its callers.' : 'Click a frame to zoom; Shift-click for details.';
    }
    const shown = model.tab === 'flame' ? model.zoomed() : model.tree().root;
    const parts = [selection.describe(shown)];
    if (shown.parent) parts.unshift(formatShare(selection.share(shown.weight)));
    const { coverage } = model.lanes();
    if (selection.steps && coverage < 0.995) parts.push(`the timeline has only ${formatShare(coverage)} of the profile`);
    if (selection.steps && model.profile.timeline.thinned) parts.push('estimated from a thinned timeline');
    return parts.join(' · ');
  }

  describeMatches() {
    const { model } = this;
    const search = model.search();
    if (!search) return '';
    const selection = model.selection();
    const sum = (/** @type {Float64Array} */ weights) =>
      weights.reduce((total, weight, row) => (search.reach[row] ? total + weight : total), 0);
    const weight = sum(selection.weights);
    if (weight === 0) return 'No match';
    const { comparison, changes } = model.profile;
    const amount = comparison
      ? formatDifference(sum(changes.after) - sum(changes.before), selection.event.unit)
      : selection.amount(weight);
    const zoomed = model.tab === 'flame' && model.zoomed();
    const inZoom = zoomed && zoomed.parent ? search.weightIn(model.tree(), zoomed, 0) / zoomed.weight : null;
    return `Matched ${formatShare(selection.share(weight))} · ${amount}${inZoom === null ? '' : ` · ${formatShare(inZoom)} of zoom`}`;
  }
}

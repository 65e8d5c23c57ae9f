// The lines that say what is shown, and how far to trust it.
import { button, byId, element } from '../base/dom.js';
import { formatAmount, formatDifference, formatPlural, formatShare, formatTime } from '../base/format.js';
import { Inputs } from '../base/memo.js';
import { Search } from '../model/search.js';
import { timeOfStep } from '../model/time_range.js';

export class Status {
  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    this.model = model;
    this.eventInputs = new Inputs();
  }

  render() {
    const selection = this.model.selection();
    if (this.eventInputs.changed(selection.event)) this.describeEvent(selection.event);
    const chips = this.chips();
    const scope = byId('scope', HTMLElement);
    scope.replaceChildren(...chips, element('span', 'muted', this.describeScope(chips.length > 0)));
    this.renderSearch();
    const nothing = byId('nothing', HTMLElement);
    nothing.hidden = selection.weight > 0 || this.model.tab !== 'flame';
    nothing.textContent = chips.length > 0 ? 'No samples in this selection.' : selection.event.health;
  }

  /** @param {import('../base/data.js').ProfileEvent} event */
  describeEvent({ summary, health, findings, remarks }) {
    const title = byId('title', HTMLElement);
    title.textContent = title.title = this.model.profile.title;
    byId('findings', HTMLElement).replaceChildren(...findings.map((finding) => element('li', '', finding)));
    byId('summary', HTMLElement).textContent = summary;
    byId('health', HTMLElement).textContent = health;
    byId('remarks', HTMLElement).hidden = remarks.length === 0;
    byId('first-remark', HTMLElement).textContent = remarks.length > 1 ? `${remarks.length} notes: ${remarks[0]}` : remarks[0];
    byId('all-remarks', HTMLElement).replaceChildren(...remarks.map((remark) => element('li', '', remark)));
  }

  /** A button for each thing that narrows the view, which undoes it. */
  chips() {
    const { model } = this;
    const { thread, label, steps, bins } = model.selection();
    const { step, clock } = model.profile.timeline;
    const time = (/** @type {number} */ index) => formatTime(timeOfStep(model.profile, index), step / 1e9, clock);
    const texts = {
      range: steps && `${time(steps.first)} to ${time(steps.end)}`,
      took: bins && `Calls of ${formatAmount(bins.from, 'nanoseconds')} to ${formatAmount(bins.to, 'nanoseconds')}`,
      thread: thread >= 0 && model.view.thread,
      label: label >= 0 && model.view.label,
      zoom: model.tab === 'flame' && this.describeZoom(),
    };
    return Object.entries(texts).flatMap(([field, text]) =>
      text ? [button('chip', () => model.go({ [field]: '' }), text)] : [],
    );
  }

  describeZoom() {
    const { node, crowd } = this.model.zoom();
    const { label } = this.model.frames().get(node.frame);
    const siblings = node.children ?? [];
    if (crowd) return `Zoom: ${formatPlural(siblings.length - siblings.indexOf(crowd), 'narrow frame')} below ${label}`;
    return node.parent ? `Zoom: ${label}` : '';
  }

  /** @param {boolean} narrowed */
  describeScope(narrowed) {
    const { model } = this;
    const { comparison, reversed, timeline } = model.profile;
    const selection = model.selection();
    if (!narrowed || comparison) {
      if (model.tab !== 'flame') return 'Click a row for its callers and callees, or a heading to sort.';
      return model.inverted || reversed ? 'Each function is above its callers.' : 'Click a frame to zoom; Shift-click for details.';
    }
    const zoomed = model.tab === 'flame' && model.zoomed().parent && model.zoomed();
    const parts = [selection.describe(zoomed || { weight: selection.weight, samples: selection.sampleCount })];
    if (zoomed) parts.unshift(formatShare(selection.share(zoomed.weight)));
    if (!selection.steps) return parts.join(' · ');
    if (!selection.event.timed) return `${parts.join(' · ')} · ${selection.event.name} has no times, so this is the whole run`;
    const { coverage } = model.lanes();
    if (selection.steps.first < 0) parts.push('the range starts before the profile does');
    if (coverage < 0.995) parts.push(`the timeline has only ${formatShare(coverage)} of the profile`);
    if (timeline.thinned) parts.push('estimated from a thinned timeline');
    return parts.join(' · ');
  }

  renderSearch() {
    const { model } = this;
    const search = model.search();
    const weight = search?.sum(model.selection().weights) ?? 0;
    byId('matched', HTMLElement).textContent = !search ? '' : weight > 0 ? this.describeMatches(search, weight) : 'No match';
    byId('next-match', HTMLElement).hidden = weight === 0 || model.tab !== 'flame';
    byId('search', HTMLElement).setAttribute('aria-invalid', String(Boolean(search?.fault)));
    byId('search-advice', HTMLElement).replaceChildren(search ? this.adviseOn(search, weight) : '');
  }

  /**
   * @param {Search} search
   * @param {number} weight what it matches
   */
  describeMatches(search, weight) {
    const { model } = this;
    const selection = model.selection();
    if (model.profile.comparison) {
      const [before, after] = [model.profile.changes.before, model.profile.changes.after].map((run) => search.sum(run));
      return `Matched ${selection.amount(before)} → ${selection.amount(after)} · ${formatDifference(after - before, selection.event.unit)}`;
    }
    const parts = [`Matched ${formatShare(selection.share(weight))}`, selection.amount(weight)];
    const [matches, zoomed] = model.tab === 'flame' ? [model.matches(), model.zoomed()] : [];
    if (matches && zoomed?.parent) parts.push(`${formatShare(matches.weightIn(zoomed, 0) / zoomed.weight)} of zoom`);
    const cutOff = matches && model.view.mine ? weight - matches.weightIn(matches.tree.root) : 0;
    if (cutOff > 0) parts.push(`${formatShare(selection.share(cutOff))} in frames that Mine hides`);
    return parts.join(' · ');
  }

  /**
   * @param {Search} search
   * @param {number} weight what it matches
   */
  adviseOn({ fault }, weight) {
    const { model } = this;
    if (fault) return `Not a regular expression (${fault}), so it is taken as plain text.`;
    const caseless = `(?i)${model.view.search}`;
    if (weight > 0 || new Search(model.profile, caseless).sum(model.selection().weights) === 0) return '';
    return button('link', () => model.go({ search: caseless }), 'Ignore case');
  }
}

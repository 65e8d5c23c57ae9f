// Puts the panels together, and hands out the keys.
import { loadProfile } from './base/data.js';
import { byId } from './base/dom.js';
import { FlameGraph } from './flame/flame_graph.js';
import { Model } from './model/model.js';
import { Controls } from './panels/controls.js';
import { Details } from './panels/details.js';
import { Growth } from './panels/growth.js';
import { Histogram } from './panels/histogram.js';
import { listChanges, listFunctions, listLines } from './panels/listings.js';
import { Live } from './panels/live.js';
import { Status } from './panels/status.js';
import { Table } from './panels/table.js';
import { Timeline } from './panels/timeline.js';

/** The keys that a focused control needs for itself. */
const KEYS_OF_CONTROLS = { select: /^(Arrow.*|Enter)$/, 'button, summary': /^Enter$/ };

class Page {
  /**
   * @param {import('./base/data.js').Profile} profile
   * @param {Live | null} live
   */
  constructor(profile, live) {
    this.live = live;
    const model = (this.model = new Model(profile, () => this.render()));
    this.controls = new Controls(model);
    this.status = new Status(model);
    this.growth = new Growth(model);
    this.timeline = new Timeline(model);
    this.histogram = new Histogram(model);
    this.details = new Details(model);
    this.flameGraph = new FlameGraph(model);
    /** @type {Record<string, FlameGraph | Table>} */
    this.panels = {
      flame: this.flameGraph,
      functions: new Table(model, 'functions', profile.comparison ? listChanges : listFunctions),
      lines: new Table(model, 'lines', listLines),
    };
    this.help = byId('help', HTMLDialogElement);
    byId('show-help', HTMLElement).addEventListener('click', () => this.help.showModal());
    this.help.addEventListener('click', () => this.help.close());
    addEventListener('keydown', (event) => this.onKey(event));
    byId('page', HTMLElement).hidden = false;
  }

  render() {
    const { model } = this;
    document.documentElement.dataset.theme = model.dark ? 'dark' : 'light';
    for (const tab of Object.keys(this.panels)) byId(tab, HTMLElement).hidden = tab !== model.tab;
    this.details.pane.hidden = model.tab === 'flame' && !model.view.details;
    this.controls.render();
    this.status.render();
    this.growth.render();
    this.timeline.render();
    this.histogram.render();
    const panel = this.panels[model.tab];
    panel.render();
    if (this.details.pane.hidden) return;
    const shown = panel instanceof Table ? panel.currentFunction : model.frames().get(model.zoomed().frame).fn;
    this.details.render(model.selectedFunction < 0 ? shown : model.selectedFunction);
  }

  /** Undoes one thing that narrows the view. */
  widen() {
    const { view } = this.model;
    /** @type {(keyof typeof view)[]} */
    const fields = ['search', 'zoom', 'range', 'took', 'thread', 'label'];
    const field = fields.find((each) => view[each]);
    this.model.go(field ? { [field]: '' } : { details: false });
  }

  /** @returns {Record<string, () => unknown>} */
  keys() {
    const { model, controls } = this;
    return {
      ...Object.fromEntries(model.tabs.map((tab, index) => [index + 1, () => controls.showTab(tab)])),
      '/': () => controls.search.select(),
      '?': () => this.help.showModal(),
      Escape: () => this.widen(),
      0: () => model.go({ zoom: '' }),
      e: () => controls.showEvent(model.selection().eventIndex + 1),
      i: () => controls.toggle('inverted'),
      o: () => controls.toggle('mine'),
      t: () => controls.toggle('threads'),
      p: () => controls.toggle('processes'),
      g: () => controls.toggle('grouped'),
      m: () => controls.toggle('modules'),
      l: () => controls.toggle('lines'),
      r: () => this.timeline.track.focus(),
      b: () => controls.switchTheme(),
      u: () => this.live?.togglePause(),
      ...this.panels[model.tab].keys(),
    };
  }

  /** @returns {Record<string, () => unknown>} */
  searchKeys() {
    const leave = () => byId(this.model.tab, HTMLElement).focus();
    return {
      Enter: leave,
      Escape: () => {
        this.model.go({ search: '' });
        leave();
      },
    };
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { key, target } = event;
    const command = event.ctrlKey || event.metaKey;
    // The browser's own search cannot see into a canvas.
    const searches = command && key === 'f' && this.model.tab === 'flame';
    if (event.defaultPrevented || event.altKey || (command && !searches) || this.help.open) return;
    if (Object.entries(KEYS_OF_CONTROLS).some(([kind, keys]) => target instanceof Element && target.matches(kind) && keys.test(key))) return;
    const action = searches ? this.keys()['/'] : (target === this.controls.search ? this.searchKeys() : this.keys())[key];
    if (!action) return;
    event.preventDefault();
    if (key.startsWith('Arrow') || target instanceof HTMLSelectElement) byId(this.model.tab, HTMLElement).focus();
    action();
  }
}

try {
  /** @type {Page | undefined} */
  let page;
  const show = (/** @type {import('./base/data.js').Profile} */ profile) => {
    page ??= new Page(profile, live);
    page.model.profile = profile;
    page.render();
  };
  const live = Live.applies ? new Live(show) : null;
  const profile = await loadProfile(document);
  if (profile) show(profile);
  else if (document.body.dataset.live !== 'true') throw new Error('it holds no profile');
} catch (error) {
  document.body.textContent = `This profile cannot be shown (${error}). The file may be cut short, or the browser from before 2023.`;
}

// The header's and the toolbar's controls. Each shows a field of the view and changes it.
import { keysOf } from '../model/costs.js';
import { button, byId } from '../base/dom.js';
import { formatShare } from '../base/format.js';
import { Inputs } from '../model/model.js';

/** @typedef {'inverted' | 'threads' | 'processes' | 'grouped' | 'modules' | 'lines' | 'details'} Switch */

/** @type {Switch[]} */
const SWITCHES = ['inverted', 'threads', 'processes', 'grouped', 'modules', 'lines', 'details'];

export class Controls {
  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    const { profile } = model;
    this.model = model;
    this.search = byId('search', HTMLInputElement);
    this.menuInputs = new Inputs();
    const knownProcesses = new Set(profile.threads.map(({ process }) => process).filter((name) => name.includes('pid=')));
    /** Only what would make a difference to this profile is offered. */
    this.offered = {
      inverted: !profile.comparison,
      threads: profile.threads.length > 1 || profile.opening.threads,
      processes: knownProcesses.size > 1 || profile.opening.processes,
      grouped: profile.groups.length > 0,
      modules: profile.functions.some(({ module }) => module),
      lines: profile.files.length > 0,
      details: true,
    };

    for (const name of SWITCHES) byId(`switch-${name}`, HTMLElement).addEventListener('click', () => this.toggle(name));
    for (const tab of model.tabs) {
      const control = byId(`tab-${tab}`, HTMLElement);
      control.hidden = false;
      control.addEventListener('click', () => model.go({ tab, sort: '' }));
    }
    for (const field of ['thread', 'label', 'widths']) {
      const menu = byId(`menu-${field}`, HTMLSelectElement);
      menu.addEventListener('change', () => model.go({ [field]: menu.value }));
    }
    this.events = byId('events', HTMLElement);
    this.events.hidden = profile.events.length < 2;
    this.events.append(...profile.events.map(({ name }, index) => button('', () => this.showEvent(index), name)));
    this.search.addEventListener('input', () => model.adjust({ search: this.search.value }));
    byId('theme', HTMLElement).addEventListener('click', () => this.switchTheme());
    byId('legend', HTMLElement).hidden = !profile.comparison;
  }

  /** @param {Switch} name */
  toggle(name) {
    if (!this.offered[name]) return;
    const keepsZoom = name === 'modules' || name === 'details';
    this.model.go({ [name]: !this.model.view[name], ...(keepsZoom ? {} : { zoom: '' }) });
  }

  /** @param {number} index */
  showEvent(index) {
    const { events } = this.model.profile;
    this.model.go({ event: events[index % events.length].name, label: '' });
  }

  switchTheme() {
    const { dark, systemIsDark } = this.model;
    this.model.go({ theme: dark !== systemIsDark.matches ? '' : dark ? 'light' : 'dark' });
  }

  render() {
    const { view, tab, tabs, profile } = this.model;
    const selection = this.model.selection();
    for (const name of SWITCHES) {
      const control = byId(`switch-${name}`, HTMLElement);
      control.hidden = !this.offered[name] || tab !== 'flame';
      control.setAttribute('aria-pressed', String(view[name]));
    }
    for (const each of tabs) byId(`tab-${each}`, HTMLElement).setAttribute('aria-selected', String(each === tab));
    [...this.events.children].forEach((control, index) => {
      control.setAttribute('aria-pressed', String(index === selection.eventIndex));
    });
    if (this.search.value !== view.search) this.search.value = view.search;

    if (this.menuInputs.changed(this.model.lanes())) this.fillMenus();
    byId('menu-thread', HTMLSelectElement).value = profile.threads[selection.thread]?.name ?? '';
    byId('menu-label', HTMLSelectElement).value = profile.labels[selection.label] ?? '';
    Object.assign(byId('menu-widths', HTMLSelectElement), {
      value: view.widths,
      hidden: !profile.comparison || tab !== 'flame',
    });
  }

  fillMenus() {
    const { rows, labels } = this.model.profile;
    const { eventIndex, event } = this.model.selection();
    const { threads, weight } = this.model.lanes();
    fillMenu('menu-thread', 'All threads', threads, weight);

    const weights = new Float64Array(labels.length);
    rows.weight.forEach((each, row) => rows.event[row] === eventIndex && (weights[rows.label[row]] += each));
    const choices = keysOf(weights)
      .filter((label) => labels[label])
      .map((label) => ({ title: labels[label], weight: weights[label] }))
      .sort((a, b) => b.weight - a.weight);
    const whole = weights.reduce((sum, each) => sum + each, 0);
    fillMenu('menu-label', `All ${event.labelSubject}`, choices, whole);
  }
}

/**
 * @param {string} id
 * @param {string} all
 * @param {{title: string, weight: number}[]} choices
 * @param {number} whole
 */
function fillMenu(id, all, choices, whole) {
  const menu = byId(id, HTMLSelectElement);
  menu.hidden = choices.length < 2;
  menu.replaceChildren(new Option(all, ''));
  for (const { title, weight } of choices) menu.add(new Option(`${title} (${formatShare(weight / whole)})`, title));
}

// The header's and the toolbar's controls. Each shows a field of the view and changes it.
import { button, byId } from '../base/dom.js';
import { formatShare } from '../base/format.js';
import { Inputs } from '../base/memo.js';
import { keysOf } from '../model/costs.js';

/** @typedef {'inverted' | 'mine' | 'threads' | 'processes' | 'grouped' | 'modules' | 'lines' | 'details'} Switch */

/** @type {Switch[]} */
const SWITCHES = ['inverted', 'mine', 'threads', 'processes', 'grouped', 'modules', 'lines', 'details'];
const TABS = ['flame', 'functions', 'lines'];

/**
 * Only what would make a difference to this profile is offered.
 * @param {import('../model/model.js').Model} model
 */
function offeredSwitches({ profile, hasLines }) {
  const code = profile.functions.filter(({ marker }) => !marker);
  return {
    inverted: !profile.comparison,
    mine: !profile.comparison && (profile.opening.mine || (code.some(({ own }) => own) && code.some(({ own }) => !own))),
    threads: profile.threads.length > 1 || profile.opening.threads,
    processes: profile.processes.filter((name) => name.includes('pid=')).length > 1 || profile.opening.processes,
    grouped: profile.groups.length > 0,
    modules: profile.functions.some(({ module }) => module),
    lines: hasLines,
    details: true,
  };
}

export class Controls {
  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    this.model = model;
    this.search = byId('search', HTMLInputElement);
    this.menuInputs = new Inputs();
    this.eventInputs = new Inputs();
    this.offered = model.ofProfile(() => offeredSwitches(model));

    for (const name of SWITCHES) byId(`switch-${name}`, HTMLElement).addEventListener('click', () => this.toggle(name));
    for (const tab of TABS) byId(`tab-${tab}`, HTMLElement).addEventListener('click', () => this.showTab(tab));
    for (const field of ['thread', 'label', 'widths']) {
      const menu = byId(`menu-${field}`, HTMLSelectElement);
      menu.addEventListener('change', () => model.go({ [field]: menu.value }));
    }
    this.events = byId('events', HTMLElement);
    this.search.addEventListener('input', () => model.edit('search', this.search.value));
    this.search.addEventListener('blur', () => model.finishEdit());
    byId('theme', HTMLElement).addEventListener('click', () => this.switchTheme());
  }

  /** @param {string} tab */
  showTab(tab) {
    this.model.go({ tab, sort: this.model.defaults.sort });
  }

  /** @param {Switch} name */
  toggle(name) {
    if (!this.offered()[name]) return;
    const keepsZoom = name === 'modules' || name === 'details' || (name === 'mine' && !this.model.inverted);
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
      control.hidden = !this.offered()[name] || (tab !== 'flame' && name !== 'mine');
      control.setAttribute('aria-pressed', String(view[name]));
    }
    for (const each of TABS) {
      const control = byId(`tab-${each}`, HTMLElement);
      control.hidden = !tabs.includes(each);
      control.setAttribute('aria-selected', String(each === tab));
    }
    if (this.eventInputs.changed(profile.events.map(({ name }) => name).join())) {
      this.events.hidden = profile.events.length < 2;
      this.events.replaceChildren(...profile.events.map(({ name }, index) => button('', () => this.showEvent(index), name)));
    }
    [...this.events.children].forEach((control, index) => {
      control.setAttribute('aria-pressed', String(index === selection.eventIndex));
    });
    if (this.search.value !== view.search) this.search.value = view.search;

    if (this.menuInputs.changed(selection)) {
      this.fillMenu('thread', profile.threads, 'All threads', this.model.threadShares());
      this.fillMenu('label', profile.labels, `All ${selection.event.labelSubject}`, selection.sharesBy('label'));
    }
    Object.assign(byId('menu-widths', HTMLSelectElement), {
      value: view.widths,
      hidden: !profile.comparison || tab !== 'flame',
    });
    byId('legend-change', HTMLElement).hidden = !profile.comparison;
    byId('legend-own', HTMLElement).hidden = !this.offered().mine || tab !== 'flame';
  }

  /**
   * The order is that of the whole event, so that choices do not move as the selection does.
   * @param {'thread' | 'label'} field
   * @param {string[]} names
   * @param {string} all
   * @param {Float64Array} shares
   */
  fillMenu(field, names, all, shares) {
    const selection = this.model.selection();
    const { rows } = selection.profile;
    const weights = new Float64Array(names.length);
    rows.weight.forEach((weight, row) => rows.event[row] === selection.eventIndex && (weights[rows[field][row]] += weight));
    const keys = [...new Set([...keysOf(weights).sort((a, b) => weights[b] - weights[a]), selection[field]])].filter((key) => names[key]);
    const options = keys.map((key) => [`${names[key]} (${formatShare(shares[key])})`, names[key]]);
    // The menu is the only place that names a lock, so a lone one is shown too.
    const isLone = keys.length === 1 && weights[keys[0]] > 0 && keysOf(weights).length === 1;
    const entries = isLone ? [[names[keys[0]], '']] : [[all, ''], ...options];

    const menu = byId(`menu-${field}`, HTMLSelectElement);
    menu.hidden = keys.length === 0 || (isLone && field === 'thread');
    // Options change in place, so that an open menu stays open.
    menu.length = Math.min(menu.length, entries.length);
    entries.forEach(([text, value], index) => Object.assign(menu.options[index] ?? menu.appendChild(new Option()), { text, value }));
    menu.value = isLone ? '' : (names[selection[field]] ?? '');
    menu.title = menu.selectedOptions[0]?.text ?? '';
  }
}

// What the tables list: functions, source lines, and the changes of a diff.
import { classOfChange } from '../base/changes.js';
import { element, withBar } from '../base/dom.js';
import { formatCount, formatDifference, formatFixed, formatGrowth, formatShare } from '../base/format.js';
import { Costs, keysOf } from '../model/costs.js';
import { placeOf } from '../model/frames.js';

/**
 * @typedef {import('../model/model.js').Model} Model
 * @typedef {import('./table.js').Column} Column
 * @typedef {import('./table.js').Listing} Listing
 */

/**
 * @param {string} title
 * @param {string} className
 * @param {(item: number) => string} textOf
 * @param {(item: number) => string} [tooltipOf]
 * @returns {Column}
 */
function textColumn(title, className, textOf, tooltipOf = textOf) {
  const cell = (/** @type {number} */ item) => Object.assign(element('td', '', textOf(item)), { title: tooltipOf(item) });
  return { title, className, cell, rank: (item) => textOf(item).toLowerCase() };
}

/**
 * @param {Model} model
 * @param {import('../model/costs.js').Tally} tally
 * @returns {Column[]}
 */
function costColumns(model, { self, total }) {
  const selection = model.selection();
  const cellOf = (/** @type {Float64Array} */ weights) => (/** @type {number} */ item) => {
    if (weights[item] === 0) return element('td', 'muted', '–');
    const share = selection.share(weights[item]);
    const amount = element('span', 'amount', selection.amount(weights[item]));
    return withBar(element('td', '', formatShare(share), amount), share);
  };
  // Of equal self weights, the greater total comes first.
  const bySelf = (/** @type {number} */ item) => self[item] + selection.share(total[item]) / 2;
  return [
    { title: 'Self', className: 'cost', cell: cellOf(self), rank: bySelf, hint: 'Stacks that end here' },
    { title: 'Total', className: 'cost', cell: cellOf(total), rank: (item) => total[item], hint: 'With callees' },
  ];
}

/**
 * @param {Model} model
 * @param {Float64Array} self
 * @returns {Column}
 */
function errorColumn(model, self) {
  const selection = model.selection();
  const { self: samples } = new Costs(model.profile, selection.leaves, selection.samples).functions();
  const isSampled = selection.event.counted && !selection.event.exact;
  const textOf = (/** @type {number} */ fn) =>
    isSampled && samples[fn] > 0 ? formatFixed(100 * selection.samplingError(self[fn]), 1) : '–';
  const hint = 'The sampling error of the self share, in percentage points at 95% confidence';
  return { title: '±', className: 'error optional', cell: (fn) => element('td', 'muted', textOf(fn)), hint };
}

/**
 * @param {Model} model
 * @returns {Column[]}
 */
function nameColumns({ profile: { functions } }) {
  return [
    textColumn('Function', 'name', (fn) => functions[fn].shown, (fn) => functions[fn].name),
    textColumn('Module', 'name module optional muted', (fn) => functions[fn].module),
  ];
}

/**
 * The items that the search matches at one of their sites; all, if there is no search.
 * @param {Model} model
 * @param {number[]} items
 * @param {Int32Array} itemOfSite
 */
function sought(model, items, itemOfSite) {
  const search = model.search();
  if (!search) return items;
  const matched = new Set(itemOfSite.filter((_, site) => search.sites[site]));
  return items.filter((item) => matched.has(item));
}

/**
 * @param {Model} model
 * @returns {Listing}
 */
export function listFunctions(model) {
  const tally = model.functionCosts();
  const [self, total] = costColumns(model, tally);
  return {
    columns: [self, errorColumn(model, tally.self), total, ...nameColumns(model)],
    items: sought(model, keysOf(tally.total), model.profile.sites.fn),
    functionOf: (fn) => fn,
  };
}

/**
 * By line: the functions that have it, such as the instances of a template, heaviest first.
 * @param {Model} model
 */
function functionsOfLines(model) {
  const { total } = model.lineCosts();
  /** @type {number[][]} */
  const functions = [];
  for (const site of keysOf(total).sort((a, b) => total[b] - total[a])) {
    (functions[model.lineInFile()[site]] ??= []).push(model.profile.sites.fn[site]);
  }
  return functions;
}

/**
 * @param {Model} model
 * @returns {Listing}
 */
export function listLines(model) {
  const { profile } = model;
  const { sites, files, functions } = profile;
  const tally = model.costs().lines(model.lineInFile());
  const owners = functionsOfLines(model);
  const texts = files.map(({ lines }) => new Map(lines));
  const codeOf = (/** @type {number} */ site) => texts[sites.file[site]].get(sites.line[site])?.trim() ?? '';
  const ownersOf = (/** @type {number} */ site) => {
    const [first, ...others] = owners[site];
    return functions[first].shown + (others.length > 0 ? ` and ${formatCount(others.length)} more` : '');
  };
  const place = textColumn('Line', 'name place', (site) => placeOf(profile, site), (site) => files[sites.file[site]].path);
  place.rank = (site) => placeOf(profile, site).replace(/\d+$/, (line) => line.padStart(10));
  return {
    columns: [
      ...costColumns(model, tally),
      place,
      textColumn('Source', 'code', codeOf),
      textColumn('Function', 'name owner optional muted', ownersOf),
    ],
    items: sought(model, keysOf(tally.total).filter((site) => sites.file[site] >= 0), model.lineInFile()),
    functionOf: (site) => owners[site][0],
  };
}

/**
 * @param {Model} model
 * @returns {Listing}
 */
export function listChanges(model) {
  const { functions } = model.profile;
  const selection = model.selection();
  const changeOf = (/** @type {number} */ fn) => /** @type {import('../base/data.js').FunctionChange} */ (functions[fn].change);
  /** @type {(title: string, side: 'self' | 'total') => Column} */
  const difference = (title, side) => ({
    title,
    className: 'change',
    hint: 'Grey changes are within sampling noise',
    cell: (fn) => {
      const change = changeOf(fn)[side];
      const growth = element('span', 'amount', formatGrowth(change.before, change.after));
      return element('td', classOfChange(change), formatDifference(change.after - change.before, selection.event.unit), growth);
    },
    rank: (fn) => changeOf(fn)[side].after - changeOf(fn)[side].before,
  });
  /** @type {(title: string, run: 'before' | 'after') => Column} */
  const amount = (title, run) => ({
    title,
    className: 'number optional',
    cell: (fn) => element('td', '', selection.amount(changeOf(fn).self[run])),
    rank: (fn) => changeOf(fn).self[run],
  });
  /** @type {Column} */
  const verdict = {
    title: 'Verdict',
    className: 'verdict',
    cell: (fn) => {
      const { self, total, changed } = changeOf(fn);
      const own = classOfChange(self);
      const word = own === 'muted' ? classOfChange(total) : own;
      return changed ? element('td', word, word) : element('td', 'muted', word === 'muted' ? 'noise' : 'in callees');
    },
    rank: (fn) => -fn, // A diff numbers its functions in the order of its text report.
  };
  return {
    columns: [
      verdict,
      difference('Self change', 'self'),
      amount('Before', 'before'),
      amount('After', 'after'),
      difference('Total change', 'total'),
      ...nameColumns(model),
    ],
    items: sought(model, [...functions.keys()].filter((fn) => functions[fn].change), model.profile.sites.fn),
    functionOf: (fn) => fn,
  };
}

// The side pane: one function's cost, its callers, its callees and its hot lines.
import { describeChange } from '../base/changes.js';
import { button, byId, element, factList, withBar } from '../base/dom.js';
import { formatDifference, formatPlural, formatShare } from '../base/format.js';
import { Inputs } from '../base/memo.js';
import { keysOf } from '../model/costs.js';
import { escapePattern } from '../model/pattern.js';

const NEIGHBOURS_AT_FIRST = 8;
const NEIGHBOURS_AT_A_TIME = 200;
const MOST_LINES = 100;
const CONTEXT_LINES = 2;

export class Details {
  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    this.model = model;
    this.pane = byId('details', HTMLElement);
    this.inputs = new Inputs();
    this.scrollInputs = new Inputs();
  }

  /** @param {number} fn -1 for none */
  render(fn) {
    const { model, pane } = this;
    if (!this.inputs.changed(model.selection(), fn)) return;
    if (this.scrollInputs.changed(model.profile.functions[fn]?.key)) pane.scrollTop = 0;
    if (fn < 0) {
      pane.replaceChildren(element('p', 'empty', 'Choose a function to see its callers, callees and source.'));
      return;
    }
    const { name, shown, module } = model.profile.functions[fn];
    const highlight = () => model.go({ tab: 'flame', zoom: '', search: `^${escapePattern(shown)}$` });
    pane.replaceChildren(
      element('h2', 'name', shown),
      element('p', 'name whole muted', shown.startsWith(name) ? '' : name),
      element('p', 'origin muted', module, button('link', highlight, 'Find in the flame graph')),
      this.costs(fn),
      this.neighbours(fn, 'callers'),
      this.neighbours(fn, 'callees'),
      ...this.source(fn),
    );
  }

  /** @param {number} fn */
  costs(fn) {
    const selection = this.model.selection();
    const { change } = this.model.profile.functions[fn];
    const describe = (/** @type {'self' | 'total'} */ side) => {
      if (change) return describeChange(change[side], selection.event.unit);
      const weight = this.model.functionCosts()[side][fn];
      return `${formatShare(selection.share(weight))} · ${selection.amount(weight)}`;
    };
    return factList([
      ['Total', describe('total')],
      ['Self', describe('self')],
    ]);
  }

  /**
   * @param {number} fn
   * @param {'callers' | 'callees'} side
   */
  neighbours(fn, side) {
    const { model } = this;
    const selection = model.selection();
    const weights = model.costs().neighbours(fn, side);
    const runs = model.profile.comparison ? [model.before(), model.after()].map((run) => run.neighbours(fn, side)) : null;
    const entry = (/** @type {number} */ other) => {
      const { name, shown, key } = model.profile.functions[other];
      const figure = runs
        ? formatDifference(runs[1][other] - runs[0][other], selection.event.unit)
        : formatShare(selection.share(weights[other]));
      const select = () => model.go({ selected: key });
      const made = button('neighbour', select, element('span', 'figure', figure), element('span', 'name', shown));
      made.title = name;
      return withBar(made, weights[other] / model.functionCosts().total[fn]);
    };

    const unlisted = keysOf(weights).sort((a, b) => weights[b] - weights[a]);
    const section = element('section', side, element('h3', '', side));
    const list = (/** @type {number} */ count) => {
      more.remove();
      section.append(...unlisted.splice(0, count).map(entry));
      more.textContent = `${unlisted.length} more`;
      if (unlisted.length > 0) section.append(more);
    };
    const more = button('link', () => list(NEIGHBOURS_AT_A_TIME));
    if (unlisted.length === 0) section.append(element('p', 'muted', 'None'));
    list(NEIGHBOURS_AT_FIRST);
    return section;
  }

  /**
   * A section for each file that has lines of the function.
   * @param {number} fn
   */
  source(fn) {
    const { sites, files } = this.model.profile;
    if (!this.model.hasLines) return [];
    const { total } = this.model.lineCosts();
    const hottestFirst = keysOf(total)
      .filter((site) => sites.fn[site] === fn && sites.file[site] >= 0)
      .sort((a, b) => total[b] - total[a]);
    const shown = hottestFirst.slice(0, MOST_LINES);
    const sections = [...new Set(shown.map((site) => sites.file[site]))].map((file) => {
      const own = shown.filter((site) => sites.file[site] === file);
      return this.listing(files[file], new Map(own.map((site) => [sites.line[site], total[site]])), total[shown[0]]);
    });
    const omitted = hottestFirst.length - shown.length;
    if (omitted > 0) sections.push(element('p', 'muted', `The Lines tab has ${formatPlural(omitted, 'cooler line')}.`));
    return sections;
  }

  /**
   * @param {import('../base/data.js').SourceFile} file
   * @param {Map<number, number>} weights by line
   * @param {number} hottest
   */
  listing({ path, lines, branches, stale }, weights, hottest) {
    const texts = new Map(lines);
    const isNear = (/** @type {number} */ line) => [...weights.keys()].some((hot) => Math.abs(hot - line) <= CONTEXT_LINES);
    const [first, last] = [Math.min(...weights.keys()), Math.max(...weights.keys())];
    const own = branches.filter(([line]) => isNear(line) || (first < line && line < last));
    const numbers = [...new Set([...weights.keys(), ...[...texts.keys()].filter(isNear), ...own.map(([line]) => line)])];
    const rows = numbers.sort((a, b) => a - b).flatMap((line, index) => {
      const weight = weights.get(line) ?? 0;
      const figure = element('span', 'figure', weight ? formatShare(this.model.selection().share(weight)) : '');
      const className = index > 0 && numbers[index - 1] + 1 < line ? 'line after-gap' : 'line';
      const row = element('div', className, figure, element('span', 'figure muted', String(line)), texts.get(line) ?? '');
      const under = own.filter(([at]) => at === line).map(([, text]) => element('div', 'branch muted', text));
      return [withBar(row, weight / hottest), ...under];
    });
    const section = element('section', 'source', element('h3', '', 'source'), element('p', 'name muted', path));
    if (stale) section.append(element('p', 'more', 'This file is newer than the program, so its lines may have moved.'));
    if (lines.length === 0) section.append(element('p', 'muted', 'No text here. --source-dir says where to find files.'));
    if (own.length > 0) section.append(element('p', 'muted', 'Branches are counted over the whole profile.'));
    section.append(element('div', 'listing code', element('div', '', ...rows)));
    return section;
  }
}

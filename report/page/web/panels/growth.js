// With --live: the live bytes over time by function, under the processes' resident memory.
import { button, byId, element } from '../base/dom.js';
import { formatAmount } from '../base/format.js';
import { Inputs } from '../base/memo.js';

/** @typedef {import('../base/data.js').GrowthChart} GrowthChart */

const RISING_COLORS = ['#d9453a', '#e8883a', '#c2559c', '#b99a1f', '#9c6644'];
const RESTING_COLORS = ['#6fa8d6', '#6bb8a4', '#9a93d1', '#8fb36b', '#7f9aa8'];

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...Node} children
 */
function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * A picture that fills its box, with `peak` at the top.
 * @param {number} peak
 * @param {{levels: number[], fill?: string}[]} layers from the back to the front. One without a fill is a line.
 */
function plotLevels(peak, layers) {
  const shapes = layers.map(({ levels, fill }) => {
    const points = levels.map((level, step) => `${step / (levels.length - 1)},${1 - level / (peak || 1)}`).join(' ');
    return fill ? svgElement('polygon', { points: `0,1 ${points} 1,1`, fill }) : svgElement('polyline', { points });
  });
  return svgElement('svg', { viewBox: '0 0 1 1', preserveAspectRatio: 'none', 'aria-hidden': 'true' }, ...shapes);
}

export class Growth {
  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    this.model = model;
    this.inputs = new Inputs();
  }

  render() {
    const { growth } = this.model.selection().event;
    const section = byId('growth', HTMLElement);
    section.hidden = !growth;
    if (!growth || !this.inputs.changed(growth)) return;
    const colors = growth.series.map(({ grows }, index) => (grows ? RISING_COLORS : RESTING_COLORS)[index]);
    section.replaceChildren(this.chart(growth, colors), this.legend(growth, colors));
  }

  /**
   * What grows is at the bottom, where its slope is its own.
   * @param {GrowthChart} growth
   * @param {string[]} colors
   */
  chart({ series, live, resident, duration }, colors) {
    let sums = live.map(() => 0);
    const stacked = series.map(({ levels }, index) => {
      sums = sums.map((sum, step) => sum + levels[step]);
      return { levels: sums, fill: colors[index] };
    });
    const peak = Math.max(...live, ...resident);
    const layers = [{ levels: live, fill: 'var(--crowd)' }, ...stacked.reverse(), { levels: resident }];
    const scale = `Whole run, 0 to ${formatAmount(duration, 'nanoseconds')}; the top is ${formatAmount(peak, 'bytes')}`;
    return element('div', 'plot', element('span', 'muted', scale), plotLevels(peak, layers));
  }

  /**
   * Each row has a chart to a scale of its own, since a leak is often small.
   * @param {GrowthChart} growth
   * @param {string[]} colors
   */
  legend({ series, live, resident }, colors) {
    /** @type {(name: Node | string, levels: number[], fill?: string, ...facts: (Node | string)[]) => HTMLElement} */
    const row = (name, levels, fill, trend = '', age = '') => {
      const cells = [plotLevels(Math.max(...levels), [{ levels, fill }]), name, trend, formatAmount(levels.at(-1) ?? 0, 'bytes'), age];
      return element('tr', '', ...cells.map((cell) => element('td', '', cell)));
    };
    const rows = series.map(({ name, brief, trend, grows, medianAge, levels }, index) => {
      const search = () => this.model.go({ search: `^${brief.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$` });
      return row(button('link', search, name), levels, colors[index], element('span', grows ? 'more' : '', trend), formatAmount(medianAge, 'nanoseconds'));
    });
    rows.push(row('all sampled blocks', live, 'var(--crowd)'));
    if (resident.length > 0) rows.push(row('resident memory', resident));
    const headings = ['', 'function', 'trend', 'at the end', 'median age'].map((text) => element('td', 'muted', text));
    return element('table', '', element('tr', '', ...headings), ...rows);
  }
}

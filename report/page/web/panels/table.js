// A sortable table of numbered items, which grows as it is scrolled.
import { button, byId, element } from '../base/dom.js';
import { Inputs } from '../base/memo.js';

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className
 * @property {(item: number) => HTMLElement} cell
 * @property {(item: number) => number | string} [rank] Numbers sort from the largest down, and text from A.
 * @property {string} [hint]
 * @typedef {object} Listing
 * @property {Column[]} columns The first one gives the opening order.
 * @property {number[]} items
 * @property {(item: number) => number} functionOf
 */

const ROWS_AT_A_TIME = 100;

/**
 * @param {number | string} a
 * @param {number | string} b
 */
function compareRanks(a, b) {
  const order = a < b ? -1 : Number(a > b);
  return typeof a === 'string' ? order : -order;
}

export class Table {
  /**
   * @param {import('../model/model.js').Model} model
   * @param {string} id
   * @param {(model: import('../model/model.js').Model) => Listing} list
   */
  constructor(model, id, list) {
    this.model = model;
    this.list = list;
    this.scroller = byId(id, HTMLElement);
    this.body = element('tbody', '');
    this.inputs = new Inputs();
    this.profileInputs = new Inputs();
    /** @type {Listing} */
    this.listing = { columns: [], items: [], functionOf: (item) => item };
    this.position = -1;
    this.scroller.addEventListener('scroll', () => {
      const { scrollTop, clientHeight, scrollHeight } = this.scroller;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.growTo(this.body.rows.length + ROWS_AT_A_TIME);
    });
  }

  render() {
    const { model } = this;
    if (this.inputs.changed(model.selection(), model.search(), model.view.sort)) this.rebuild();
    const { items, functionOf } = this.listing;
    const fn = model.selectedFunction;
    this.body.querySelector('[aria-selected]')?.removeAttribute('aria-selected');
    if (this.position < 0 || functionOf(items[this.position]) !== fn) {
      this.position = fn < 0 ? Math.min(0, items.length - 1) : items.findIndex((item) => functionOf(item) === fn);
    }
    this.body.rows[this.position]?.setAttribute('aria-selected', 'true');
  }

  /** The function of the selected row, or -1. */
  get currentFunction() {
    return this.position < 0 ? -1 : this.listing.functionOf(this.listing.items[this.position]);
  }

  rebuild() {
    const { columns, items } = (this.listing = this.list(this.model));
    const { sort } = this.model.view;
    const chosen = columns.find(({ title, rank }) => rank && title === sort.replace(/^-/, ''));
    const sorted = chosen ?? columns[0];
    const sign = chosen && sort.startsWith('-') ? -1 : 1;
    const ranked = items.map((item) => ({ item, rank: sorted.rank?.(item) ?? 0 }));
    this.listing.items = ranked.sort((a, b) => sign * compareRanks(a.rank, b.rank)).map(({ item }) => item);

    const headings = columns.map((column) => {
      const { title, className, rank, hint } = column;
      const order = () => this.model.go({ sort: column === sorted && sign > 0 ? `-${title}` : title });
      const heading = element('th', className, rank ? button('', order, title) : title);
      heading.title = hint ?? '';
      const ascending = sign > 0 === (typeof ranked[0]?.rank === 'string');
      if (column === sorted) heading.setAttribute('aria-sort', ascending ? 'ascending' : 'descending');
      return heading;
    });
    const hadFocus = this.scroller.contains(document.activeElement);
    // An update of a live page leaves the reader where they were.
    const isUpdate = this.profileInputs.changed(this.model.profile);
    const [scrollTop, rowCount] = isUpdate ? [this.scroller.scrollTop, this.body.rows.length] : [0, 0];
    this.body.replaceChildren();
    this.position = -1;
    this.scroller.replaceChildren(element('table', '', element('thead', '', element('tr', '', ...headings)), this.body));
    if (items.length === 0) this.scroller.append(element('p', 'empty', 'Nothing to list.'));
    if (hadFocus) this.scroller.focus();
    this.growTo(Math.max(rowCount, ROWS_AT_A_TIME));
    this.scroller.scrollTop = scrollTop;
  }

  /** @param {number} count */
  growTo(count) {
    const { columns, items } = this.listing;
    for (let position = this.body.rows.length; position < Math.min(count, items.length); position++) {
      const row = this.body.insertRow();
      for (const { cell, className } of columns) row.appendChild(cell(items[position])).className += ` ${className}`;
      row.addEventListener('click', () => this.select(position));
      if (position === this.position) row.setAttribute('aria-selected', 'true');
    }
  }

  /** @param {number} position */
  select(position) {
    const { items, functionOf } = this.listing;
    if (items.length === 0) return;
    this.position = Math.max(0, Math.min(position, items.length - 1));
    this.growTo(this.position + 1);
    this.body.rows[this.position].scrollIntoView({ block: 'nearest' });
    this.model.adjust({ selected: this.model.profile.functions[functionOf(items[this.position])].key });
  }

  /** @returns {Record<string, () => unknown>} */
  keys() {
    return { ArrowUp: () => this.select(this.position - 1), ArrowDown: () => this.select(this.position + 1) };
  }
}

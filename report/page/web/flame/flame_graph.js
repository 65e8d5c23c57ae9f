// The flame graph's panel: scrolling, pointing, zooming, and moving from frame to frame by keyboard.
import { byId } from '../base/dom.js';
import { formatCount } from '../base/format.js';
import { Inputs } from '../base/memo.js';
import { layOut, markMatches } from './flame_layout.js';
import { FlamePainter, ROW_HEIGHT } from './flame_painter.js';
import { frameCard } from './frame_card.js';

/**
 * @typedef {import('./flame_layout.js').Box} Box
 * @typedef {import('../model/flame_tree.js').FlameNode} FlameNode
 */

const MOST_MATCHES = 50;
/** A narrower box takes clicks from the empty space to its right. */
const LEAST_TARGET_WIDTH = 4;

export class FlameGraph {
  /** The box under the pointer, or the one that the keys have reached. */
  current = /** @type {Box | undefined} */ (undefined);

  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    this.model = model;
    this.scroller = byId('flame', HTMLElement);
    this.extent = byId('flame-extent', HTMLElement);
    this.outline = byId('flame-outline', HTMLElement);
    this.tooltip = byId('tooltip', HTMLElement);
    this.canvas = byId('flame-canvas', HTMLCanvasElement);
    this.painter = new FlamePainter(model, this.canvas);
    this.layoutInputs = new Inputs();
    this.matchInputs = new Inputs();
    this.zoomInputs = new Inputs();
    /** @type {Box[][]} */
    this.levels = [];
    /** By level: how many of its boxes a search marks. */
    this.matchCounts = /** @type {number[]} */ ([]);
    /** Where the pointer rests, if it is over the graph. */
    this.pointer = /** @type {PointerEvent | undefined} */ (undefined);

    new ResizeObserver(() => this.render()).observe(this.scroller);
    this.scroller.addEventListener('scroll', () => this.paint());
    this.scroller.addEventListener('wheel', () => this.point(undefined), { passive: true });
    this.canvas.addEventListener('pointermove', (event) => this.point(this.boxAt(event), event));
    this.canvas.addEventListener('pointerleave', () => this.point(undefined));
    this.canvas.addEventListener('click', (event) => {
      const box = this.boxAt(event);
      if (box && event.shiftKey) this.showDetails(box.node);
      else if (box) this.zoomTo(box);
    });
    byId('next-match', HTMLElement).addEventListener('click', () => this.zoomToMatch(1));
  }

  render() {
    const width = this.extent.clientWidth;
    if (width === 0) return this.point(undefined);
    const { model, pointer } = this;
    const hasZoomed = this.zoomInputs.changed(model.view.zoom, model.inverted);
    if (this.layoutInputs.changed(model.zoom(), width)) {
      this.levels = layOut(model.tree(), model.zoom(), width);
      this.extent.style.height = `${this.levels.length * ROW_HEIGHT}px`;
      // The tooltip outlasts an update of a live page.
      this.point(pointer && !hasZoomed ? this.boxAt(pointer) : undefined, pointer);
    }
    if (this.matchInputs.changed(this.levels, model.matches())) {
      markMatches(this.levels, model.matches());
      this.matchCounts = this.levels.map((boxes) => boxes.filter((box) => box.matched).length);
    }
    if (hasZoomed) this.reveal(model.zoomed().level, 0.5);
    this.paint();
  }

  paint() {
    const { scrollTop, clientHeight } = this.scroller;
    const height = Math.min(clientHeight, this.levels.length * ROW_HEIGHT);
    this.painter.paint(this.levels, { top: scrollTop, width: this.extent.clientWidth, height });
    const [first, end] = [scrollTop, scrollTop + clientHeight].map((y) => Math.round(y / ROW_HEIGHT));
    const marked = [...this.levels.keys()].filter((level) => this.matchCounts[level] > 0);
    this.pointToMatches('above', marked.filter((level) => level < first).reverse());
    this.pointToMatches('below', marked.filter((level) => level >= end));
  }

  /**
   * Shows a button that scrolls to the matches that are out of view on one side.
   * @param {'above' | 'below'} side
   * @param {number[]} levels those that have some, nearest first
   */
  pointToMatches(side, levels) {
    const control = byId(`matches-${side}`, HTMLElement);
    const count = levels.reduce((sum, level) => sum + this.matchCounts[level], 0);
    control.hidden = count === 0;
    control.textContent = `${side === 'above' ? '↑' : '↓'} ${formatCount(count)} ${count === 1 ? 'match' : 'matches'} ${side}`;
    control.onclick = () => this.reveal(levels[0], 0.5);
  }

  /**
   * Scrolls until `level` is in the upper `part` of the view.
   * @param {number} level
   * @param {number} part
   */
  reveal(level, part) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = level * ROW_HEIGHT;
    this.scroller.scrollTop = Math.min(top - ROW_HEIGHT, Math.max(scrollTop, top + ROW_HEIGHT - part * clientHeight));
  }

  /** @param {MouseEvent} event */
  boxAt({ clientX, clientY }) {
    const { left, top } = this.extent.getBoundingClientRect();
    const boxes = this.levels[Math.floor((clientY - top) / ROW_HEIGHT)] ?? [];
    const box = boxes.filter((each) => each.left <= clientX - left).at(-1);
    return box && clientX - left < box.left + Math.max(box.width, LEAST_TARGET_WIDTH) ? box : undefined;
  }

  /**
   * Outlines the box and describes it, beside the pointer or else below the box.
   * @param {Box | undefined} box
   * @param {PointerEvent} [pointer]
   */
  point(box, pointer) {
    const { outline, tooltip } = this;
    if (box && box !== this.current) tooltip.replaceChildren(...frameCard(this.model, box));
    this.current = box;
    this.pointer = pointer;
    outline.hidden = tooltip.hidden = !box;
    this.canvas.style.cursor = box ? 'pointer' : '';
    if (!box) return;
    const top = box.node.level * ROW_HEIGHT;
    Object.assign(outline.style, { left: `${box.left}px`, top: `${top}px`, width: `${Math.max(box.width - 1, 2)}px` });
    const bounds = outline.getBoundingClientRect();
    const x = Math.min((pointer?.clientX ?? bounds.left) + 12, innerWidth - tooltip.offsetWidth - 8);
    const fitsBelow = bounds.bottom + 12 + tooltip.offsetHeight < innerHeight;
    const y = fitsBelow ? bounds.bottom + 12 : bounds.top - 8 - tooltip.offsetHeight;
    tooltip.style.transform = `translate(${Math.round(Math.max(x, 0))}px, ${Math.round(Math.max(y, 0))}px)`;
  }

  /** @param {Box} box */
  zoomTo({ node, crowd }) {
    if (crowd > 1) this.model.openCrowd(node);
    else this.model.zoomTo(node);
  }

  /** @param {FlameNode} node */
  showDetails(node) {
    this.model.go({ details: true, selected: this.model.functionKeyOf(node) });
  }

  get currentNode() {
    return this.current?.node ?? this.model.zoomed();
  }

  /** @param {FlameNode | null | undefined} node */
  moveTo(node) {
    const box = node && this.levels[node.level]?.find((each) => each.node === node);
    if (!box) return;
    this.reveal(box.node.level, 1);
    this.point(box);
  }

  /** @param {number} offset */
  moveSideways(offset) {
    const node = this.currentNode;
    const boxes = this.levels[node.level] ?? [];
    this.moveTo(boxes[boxes.findIndex((box) => box.node === node) + offset]?.node ?? node);
  }

  /**
   * Zooms to the next of the heaviest matches, or to the one before.
   * @param {number} offset
   */
  zoomToMatch(offset) {
    const matches = this.model.matches()?.heaviest(MOST_MATCHES) ?? [];
    const index = matches.indexOf(this.model.zoomed());
    const match = matches.at(index < 0 ? Math.min(offset, 0) : (index + offset) % matches.length);
    if (match) this.model.zoomTo(match);
  }

  /** @returns {Record<string, () => unknown>} */
  keys() {
    const { model, current, currentNode: node } = this;
    const labels = () => node.path().map(({ frame }) => model.frames().get(frame).label);
    return {
      ArrowUp: () => this.moveTo(node.parent),
      ArrowDown: () => this.moveTo(node.level <= model.zoomed().level ? this.levels[node.level + 1]?.[0].node : node.children?.[0]),
      ArrowLeft: () => this.moveSideways(-1),
      ArrowRight: () => this.moveSideways(1),
      Enter: () => current && this.zoomTo(current),
      Backspace: () => model.zoomTo((!model.zoom().crowd && model.zoomed().parent) || model.zoomed()),
      n: () => this.zoomToMatch(1),
      N: () => this.zoomToMatch(-1),
      d: () => (model.view.details && !current ? model.go({ details: false }) : this.showDetails(node)),
      c: () => navigator.clipboard?.writeText(labels().join('\n')),
    };
  }
}

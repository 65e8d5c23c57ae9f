// The flame graph's panel: scrolling, pointing, zooming, and moving from frame to frame by keyboard.
import { byId } from '../base/dom.js';
import { layOut } from './flame_layout.js';
import { FlamePainter, ROW_HEIGHT } from './flame_painter.js';
import { frameCard } from './frame_card.js';
import { functionKey } from '../model/frames.js';
import { Inputs } from '../model/model.js';

/**
 * @typedef {import('./flame_layout.js').Box} Box
 * @typedef {import('../model/flame_tree.js').FlameNode} FlameNode
 */

const MOST_MATCHES = 50;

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
    this.zoomInputs = new Inputs();
    /** @type {Box[][]} */
    this.levels = [];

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
  }

  render() {
    const width = this.extent.clientWidth;
    if (width === 0) return this.point(undefined);
    const zoomed = this.model.zoomed();
    if (this.layoutInputs.changed(zoomed, width)) {
      this.levels = layOut(this.model.tree(), zoomed, width);
      this.extent.style.height = `${this.levels.length * ROW_HEIGHT}px`;
      this.point(undefined);
    }
    if (this.zoomInputs.changed(this.model.view.zoom, this.model.inverted)) this.reveal(zoomed.level, 0.5);
    this.paint();
  }

  paint() {
    const { scrollTop, clientHeight } = this.scroller;
    const height = Math.min(clientHeight, this.levels.length * ROW_HEIGHT);
    this.painter.paint(this.levels, { top: scrollTop, width: this.extent.clientWidth, height });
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
  boxAt({ offsetX, offsetY }) {
    const boxes = this.levels[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
    return boxes?.find(({ left, width }) => offsetX >= left && offsetX < left + width);
  }

  /**
   * Outlines the box and describes it, beside the pointer or else below the box.
   * @param {Box | undefined} box
   * @param {{clientX: number, clientY: number}} [pointer]
   */
  point(box, pointer) {
    const { outline, tooltip } = this;
    if (box && box !== this.current) tooltip.replaceChildren(...frameCard(this.model, box));
    this.current = box;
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

  /**
   * A crowd widens with its caller. If that already fills the view, the heaviest of the crowd is what is left to see.
   * @param {Box} box
   */
  zoomTo({ node, crowd }) {
    this.model.zoomTo(crowd > 1 && node.parent && node.parent !== this.model.zoomed() ? node.parent : node);
  }

  /** @param {FlameNode} node */
  showDetails(node) {
    const fn = this.model.profile.functions[this.model.frames().get(node.frame).fn];
    this.model.go({ details: true, selected: fn ? functionKey(fn) : '' });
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
    const matches = this.model.search()?.heaviest(this.model.tree(), MOST_MATCHES) ?? [];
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
      ArrowDown: () => this.moveTo(node.level < model.zoomed().level ? this.levels[node.level + 1][0].node : node.children?.[0]),
      ArrowLeft: () => this.moveSideways(-1),
      ArrowRight: () => this.moveSideways(1),
      Enter: () => current && this.zoomTo(current),
      Backspace: () => model.zoomTo(model.zoomed().parent ?? model.tree().root),
      n: () => this.zoomToMatch(1),
      N: () => this.zoomToMatch(-1),
      d: () => (model.view.details && !current ? model.go({ details: false }) : this.showDetails(node)),
      c: () => navigator.clipboard?.writeText(labels().join('\n')),
    };
  }
}

// Draws the levels of the flame graph that are in view.
import { Colors } from './colors.js';
import { cssValue, freshContext } from '../base/dom.js';

/** @typedef {import('./flame_layout.js').Box} Box */

export const ROW_HEIGHT = 20;
const TEXT_PADDING = 4;
const LEAST_TEXT_WIDTH = 18;

export class FlamePainter {
  /**
   * @param {import('../model/model.js').Model} model
   * @param {HTMLCanvasElement} canvas
   */
  constructor(model, canvas) {
    this.model = model;
    this.canvas = canvas;
    this.colors = new Colors(model);
    /** @type {Map<string, number>} */
    this.textWidths = new Map();
  }

  /**
   * @param {Box[][]} levels
   * @param {{top: number, width: number, height: number}} viewport
   */
  paint(levels, { top, width, height }) {
    const context = freshContext(this.canvas, width, height);
    const end = Math.min(levels.length, Math.ceil((top + height) / ROW_HEIGHT));
    context.textBaseline = 'middle';
    const ink = {
      muted: cssValue('--muted'),
      crowd: cssValue('--crowd'),
      match: cssValue('--match'),
      font: `12px ${cssValue('--sans')}`,
    };
    for (let level = Math.max(0, Math.floor(top / ROW_HEIGHT)); level < end; level++) {
      const y = level * ROW_HEIGHT - Math.round(top);
      this.paintBoxes(context, levels[level], y, ink);
      this.paintLabels(context, levels[level], y, ink);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box[]} boxes
   * @param {number} y
   * @param {{crowd: string, match: string}} ink
   */
  paintBoxes(context, boxes, y, ink) {
    const [tree, search, { dark }] = [this.model.tree(), this.model.search(), this.model];
    const faded = search?.frames.includes(1) || boxes[0].node.level < this.model.zoomed().level;
    const fill = (/** @type {string} */ color, /** @type {number} */ left, /** @type {number} */ width) => {
      const x = Math.round(left);
      context.fillStyle = color;
      context.globalAlpha = faded && color !== ink.match ? 0.6 : 1;
      context.fillRect(x, y, Math.max(Math.round(left + width) - x - 1, 1), ROW_HEIGHT - 1);
    };
    for (const { node, left, width, crowd } of boxes) {
      if (!crowd) {
        const { fn } = tree.frames.get(node.frame);
        fill(search?.frames[node.frame] ? ink.match : this.colors.of(node, fn, dark), left, width);
        continue;
      }
      if (width >= 1) fill(ink.crowd, left, width);
      if (!search) continue;
      // A match must show even where it is too narrow to draw.
      const members = node.parent?.children?.slice(-crowd) ?? [];
      const crowdWeight = members.reduce((sum, { weight }) => sum + weight, 0);
      const hidden = members.reduce((sum, member) => sum + search.weightIn(tree, member, node.level), 0);
      if (hidden > 0) fill(ink.match, left, (width * hidden) / crowdWeight);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box[]} boxes
   * @param {number} y
   * @param {{muted: string, font: string}} ink
   */
  paintLabels(context, boxes, y, ink) {
    const [frames, search] = [this.model.frames(), this.model.search()];
    context.globalAlpha = 1;
    for (const { node, left, width, crowd } of boxes) {
      const room = width - 2 * TEXT_PADDING;
      if (room < LEAST_TEXT_WIDTH) continue;
      const { label, brief, stub } = frames.get(node.frame);
      const texts = crowd ? [`${crowd} narrow frames`, `${crowd} more`] : [label, brief, stub];
      if (node.inlined && !crowd) texts.unshift(`${label} (inlined)`);
      context.font = node.inlined && !crowd ? `italic ${ink.font}` : ink.font;
      context.fillStyle = crowd ? ink.muted : search?.frames[node.frame] ? '#fff' : '#14171b';
      const fitting = texts.find((each) => this.widthOf(context, each) <= room);
      const text = fitting ?? (crowd ? '' : this.clip(context, stub, room));
      context.fillText(text, Math.round(left) + TEXT_PADDING, y + ROW_HEIGHT / 2, room);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {string} text
   */
  widthOf(context, text) {
    const width = this.textWidths.get(text) ?? context.measureText(text).width;
    this.textWidths.set(text, width);
    return width;
  }

  /**
   * Goes by the text's average character; fillText squeezes what is left over.
   * @param {CanvasRenderingContext2D} context
   * @param {string} text
   * @param {number} room
   */
  clip(context, text, room) {
    const characters = [...text];
    const count = Math.floor((characters.length * (room - this.widthOf(context, '…'))) / this.widthOf(context, text));
    return count < 2 ? '' : `${characters.slice(0, count).join('')}…`;
  }
}

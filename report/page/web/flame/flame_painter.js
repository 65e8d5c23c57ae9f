// Draws the levels of the flame graph that are in view.
import { cssValue, freshContext } from '../base/dom.js';
import { formatCount, formatPlural } from '../base/format.js';
import { Colors } from './colors.js';

/**
 * @typedef {import('./flame_layout.js').Box} Box
 * @typedef {{text: string, onFrame: string, crowd: string, match: string, font: string}} Ink
 */

export const ROW_HEIGHT = 20;
const TEXT_PADDING = 4;
const LEAST_TEXT_WIDTH = 18;
/** Faded frames come so near the ground that the page's own text colour has a contrast of 4.5 on them. */
const FADED_OPACITY = { light: 0.5, dark: 0.33 };

export class FlamePainter {
  /**
   * @param {import('../model/model.js').Model} model
   * @param {HTMLCanvasElement} canvas
   */
  constructor(model, canvas) {
    this.model = model;
    this.canvas = canvas;
    this.colors = model.ofProfile(() => new Colors(model));
    this.textWidths = model.ofProfile(() => /** @type {Map<string, number>} */ (new Map()));
  }

  /**
   * @param {Box[][]} levels
   * @param {{top: number, width: number, height: number}} viewport
   */
  paint(levels, { top, width, height }) {
    const context = freshContext(this.canvas, width, height);
    const end = Math.min(levels.length, Math.ceil((top + height) / ROW_HEIGHT));
    context.textBaseline = 'middle';
    const [text, onFrame, crowd, match] = ['--text', '--on-frame', '--crowd', '--match'].map(cssValue);
    const ink = { text, onFrame, crowd, match, font: `12px ${cssValue('--sans')}` };
    const hasMatches = this.model.matches()?.frames.includes(1) ?? false;
    for (let level = Math.max(0, Math.floor(top / ROW_HEIGHT)); level < end; level++) {
      const y = level * ROW_HEIGHT - Math.round(top);
      const faded = hasMatches || level < this.model.zoomed().level;
      this.paintBoxes(context, levels[level], y, faded, ink);
      this.paintLabels(context, levels[level], y, faded, ink);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box[]} boxes
   * @param {number} y
   * @param {boolean} faded
   * @param {Ink} ink
   */
  paintBoxes(context, boxes, y, faded, ink) {
    const [colors, frames, { dark }] = [this.colors(), this.model.frames(), this.model];
    const fill = (/** @type {string} */ color, /** @type {number} */ left, /** @type {number} */ width) => {
      const x = Math.round(left);
      context.fillStyle = color;
      context.globalAlpha = faded && color !== ink.match ? FADED_OPACITY[dark ? 'dark' : 'light'] : 1;
      context.fillRect(x, y, Math.max(Math.round(left + width) - x - 1, 1), ROW_HEIGHT - 1);
    };
    for (const { node, left, width, crowd, matched } of boxes) {
      if (!crowd) fill(matched ? ink.match : colors.of(node, frames.get(node.frame).fn, dark), left, width);
      if (crowd && width >= 1) fill(ink.crowd, left, width);
      if (crowd && matched) fill(ink.match, left, width * matched);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box[]} boxes
   * @param {number} y
   * @param {boolean} faded
   * @param {Ink} ink
   */
  paintLabels(context, boxes, y, faded, ink) {
    context.globalAlpha = 1;
    for (const { node, left, width, crowd, matched = 0 } of boxes) {
      const marked = crowd ? width * matched : 0;
      const room = width - marked - 2 * TEXT_PADDING;
      if (room < LEAST_TEXT_WIDTH) continue;
      context.font = node.inlined && !crowd ? `italic ${ink.font}` : ink.font;
      context.fillStyle = matched && !crowd ? '#fff' : faded || crowd ? ink.text : ink.onFrame;
      const text = crowd
        ? this.firstFitting(context, [formatPlural(crowd, 'narrow frame'), `${formatCount(crowd)} more`], room)
        : this.labelOf(context, this.model.frames().get(node.frame), room);
      context.fillText(text ?? '', Math.round(left + marked) + TEXT_PADDING, y + ROW_HEIGHT / 2, room);
    }
  }

  /**
   * A label gives up its module and outer scopes, then its file, and last a part of the name. The line's number stays.
   * @param {CanvasRenderingContext2D} context
   * @param {import('../model/frames.js').Frame} frame
   * @param {number} room
   */
  labelOf(context, { label, narrow, place }, room) {
    const line = place.slice(place.lastIndexOf(':'));
    const fitting = this.firstFitting(context, [label, `${narrow[0]} ${place}`.trim(), ...narrow.map((name) => name + line)], room);
    if (fitting) return fitting;
    // This goes by the average character; fillText squeezes what is left over.
    const shortest = narrow[narrow.length - 1];
    const characters = [...shortest];
    const count = Math.floor((characters.length * (room - this.widthOf(context, `…${line}`))) / this.widthOf(context, shortest));
    const start = characters.slice(0, Math.max(count, 0)).join('');
    return /[\p{L}\d].*[\p{L}\d]/u.test(start) ? `${start}…${line}` : '';
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {string[]} texts
   * @param {number} room
   */
  firstFitting(context, texts, room) {
    return texts.find((text) => this.widthOf(context, text) <= room);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {string} text
   */
  widthOf(context, text) {
    const width = this.textWidths().get(text) ?? context.measureText(text).width;
    this.textWidths().set(text, width);
    return width;
  }
}

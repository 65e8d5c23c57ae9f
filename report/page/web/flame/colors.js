// The colours of frames: a hue for each module; in a diff, red for more and blue for less.
import { directionOf } from '../base/changes.js';
import { hashOf } from '../base/format.js';

/** @typedef {import('../model/flame_tree.js').FlameNode} FlameNode */

/** The first is for the heaviest module. None is near the colour of a match. */
const HUES = [32, 205, 118, 176, 54, 6, 84, 225];

/**
 * Modules with more of the profile's stacks get earlier hues, whatever the view.
 * @param {import('../base/data.js').Profile} profile
 */
function huesOfModules({ functions, sites, nodes }) {
  const nodeCounts = new Int32Array(functions.length);
  for (let node = 1; node < nodes.site.length; node++) nodeCounts[sites.fn[nodes.site[node]]]++;
  /** @type {Map<string, number>} */
  const counts = new Map();
  functions.forEach(({ module, marker }, fn) => {
    if (!marker) counts.set(module, (counts.get(module) ?? 0) + nodeCounts[fn]);
  });
  const ranked = [...counts].sort((a, b) => b[1] - a[1]);
  return new Map(ranked.map(([module], rank) => [module, HUES[rank && 1 + ((rank - 1) % (HUES.length - 1))]]));
}

export class Colors {
  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    this.model = model;
    this.hues = huesOfModules(model.profile);
    /** By theme and function. */
    this.known = /** @type {string[][]} */ ([[], []]);
  }

  /**
   * @param {FlameNode} node
   * @param {number} fn
   * @param {boolean} dark
   */
  of(node, fn, dark) {
    if (this.model.profile.comparison) return this.ofChange(node, fn, dark);
    return (this.known[Number(dark)][fn + 1] ??= this.ofFunction(fn, dark));
  }

  /**
   * @param {number} fn
   * @param {boolean} dark
   */
  ofFunction(fn, dark) {
    const code = this.model.profile.functions[fn];
    if (!code || code.marker) return neutralColor(dark);
    const hash = hashOf(code.name);
    const hue = (this.hues.get(code.module) ?? 0) + (hash % 15) - 7;
    const shade = (hash >>> 8) % 8;
    const saturation = (dark ? 64 : 86) * (code.named ? 1 : 0.55) * (hue > 70 && hue < 190 ? 0.55 : 1);
    return `hsl(${hue} ${saturation}% ${(dark ? 57 : 70) + shade + (hue > 195 || hue < 15 ? 5 : 0)}%)`;
  }

  /**
   * Strong where the frame's own cost changed, and pale where only that of its callees did.
   * @param {FlameNode} node
   * @param {number} fn
   * @param {boolean} dark
   */
  ofChange(node, fn, dark) {
    const { self, total } = this.model.changeOf(node);
    // A function's change can be beyond noise though it is spread over stacks in which it is not.
    const everywhere = this.model.profile.functions[fn]?.change?.self;
    const sign = Math.sign(self.after - self.before);
    const own = directionOf(self) || (everywhere && directionOf(everywhere) === sign ? sign : 0);
    const direction = own || directionOf(total);
    if (!direction) return neutralColor(dark);
    const { before, after } = own ? self : total;
    const size = Math.min((2 * Math.abs(after - before)) / Math.max(before, after), 1);
    const strength = own ? 0.6 + 0.4 * size : 0.15 + 0.15 * size;
    const [saturation, lightness] = dark ? [25 + 65 * strength, 66 - 6 * strength] : [88, 92 - 28 * strength];
    return `hsl(${direction > 0 ? 4 : 213} ${saturation}% ${lightness}%)`;
  }
}

/** @param {boolean} dark */
function neutralColor(dark) {
  return dark ? '#8d96a3' : '#d9dde3';
}

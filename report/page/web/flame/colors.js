// The colours of frames: warm for own code, and a cool hue for each library; in a diff, red for more and blue for less.
import { directionOf } from '../base/changes.js';
import { hashOf } from '../base/format.js';

/** @typedef {import('../model/flame_tree.js').FlameNode} FlameNode */

const OWN_HUE = 32;
const KERNEL_HUE = 66;
const KERNEL_MODULE = '[kernel.kallsyms]';
/** The first is for the library with the most frames. None is near the colour of a match. */
const LIBRARY_HUES = [205, 150, 180, 228, 115];

/**
 * By function, whatever the view. If no code is known to be own, the largest module is warm.
 * @param {import('../base/data.js').Profile} profile
 */
function huesOfFunctions({ functions, sites, nodes }) {
  const nodeCounts = new Int32Array(functions.length);
  for (let node = 1; node < nodes.site.length; node++) nodeCounts[sites.fn[nodes.site[node]]]++;
  /** @type {Map<string, number>} */
  const counts = new Map();
  functions.forEach(({ module, marker, own }, fn) => {
    if (!marker && !own && module !== KERNEL_MODULE) counts.set(module, (counts.get(module) ?? 0) + nodeCounts[fn]);
  });
  const ranks = new Map([...counts].sort((a, b) => b[1] - a[1]).map(([module], rank) => [module, rank]));
  const hues = functions.some(({ own }) => own) ? LIBRARY_HUES : [OWN_HUE, ...LIBRARY_HUES];
  return functions.map(({ module, own }) => {
    if (module === KERNEL_MODULE) return KERNEL_HUE;
    return own ? OWN_HUE : hues[(ranks.get(module) ?? 0) % hues.length];
  });
}

export class Colors {
  /** @param {import('../model/model.js').Model} model */
  constructor(model) {
    this.model = model;
    this.hues = huesOfFunctions(model.profile);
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
    const hue = this.hues[fn] + (hash % 15) - 7;
    const shade = (hash >>> 8) % 8;
    const saturation = (dark ? 64 : 86) * (code.named ? 1 : 0.55) * (this.hues[fn] === OWN_HUE ? 1 : hue < 190 ? 0.45 : 0.7);
    return `hsl(${hue} ${saturation}% ${(dark ? 57 : 70) + shade + (hue > 195 ? 7 : 0)}%)`;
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

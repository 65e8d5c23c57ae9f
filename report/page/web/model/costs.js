// Adds rows up by function, by line, and by caller or callee.

/** @typedef {{self: Float64Array, total: Float64Array}} Tally By key. A stack counts once in each total. */

export class Costs {
  /**
   * @param {import('../base/data.js').Profile} profile
   * @param {Int32Array} leaves by row: the node at which its stack ends
   * @param {Float64Array} values by row
   */
  constructor(profile, leaves, values) {
    const { nodes } = profile;
    this.profile = profile;
    this.self = new Float64Array(nodes.site.length);
    for (let row = 0; row < values.length; row++) this.self[leaves[row]] += values[row];
    this.total = this.self.slice();
    for (let node = this.total.length - 1; node > 0; node--) this.total[nodes.parent[node]] += this.total[node];
  }

  /**
   * @param {number} keyCount
   * @param {(node: number) => number} keyOf -1 to leave the node out
   * @returns {Tally}
   */
  tally(keyCount, keyOf) {
    const { end } = this.profile.nodes;
    const self = new Float64Array(keyCount);
    const total = new Float64Array(keyCount);
    const countedUntil = new Int32Array(keyCount);
    for (let node = 1; node < end.length; node = this.total[node] > 0 ? node + 1 : end[node]) {
      const key = this.total[node] > 0 ? keyOf(node) : -1;
      if (key < 0) continue;
      self[key] += this.self[node];
      if (node < countedUntil[key]) continue;
      total[key] += this.total[node];
      countedUntil[key] = end[node];
    }
    return { self, total };
  }

  /** @param {number} node */
  functionOf(node) {
    return node > 0 ? this.profile.sites.fn[this.profile.nodes.site[node]] : -1;
  }

  functions() {
    return this.tally(this.profile.functions.length, (node) => this.functionOf(node));
  }

  /** @param {Int32Array} lineOfSite */
  lines(lineOfSite) {
    return this.tally(lineOfSite.length, (node) => lineOfSite[this.profile.nodes.site[node]]);
  }

  /**
   * By function: the weight of its calls to `fn`, or of those from `fn`.
   * @param {number} fn
   * @param {'callers' | 'callees'} side
   */
  neighbours(fn, side) {
    return this.tally(this.profile.functions.length, (node) => {
      const callee = this.functionOf(node);
      const caller = this.functionOf(this.profile.nodes.parent[node]);
      if ((side === 'callers') !== this.profile.reversed) return callee === fn ? caller : -1;
      return caller === fn ? callee : -1;
    }).total;
  }
}

/**
 * The keys that have a value.
 * @param {Float64Array} values
 */
export function keysOf(values) {
  return [...values.keys()].filter((key) => values[key] > 0);
}

// Which frames and stacks a search matches.

/**
 * @typedef {import('./flame_tree.js').FlameNode} FlameNode
 * @typedef {import('./flame_tree.js').FlameTree} FlameTree
 */

/** @param {string} text */
export function escapePattern(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/**
 * Plain text if some name holds it, as with `operator()` and `[unsampled]`; else a regular expression. Case counts
 * only if the query has a capital.
 * @param {string} query
 * @param {(pattern: RegExp) => boolean} matchesAny
 */
function patternOf(query, matchesAny) {
  const flags = query === query.toLowerCase() ? 'i' : '';
  const plain = new RegExp(escapePattern(query), flags);
  try {
    return matchesAny(plain) ? plain : new RegExp(query, flags);
  } catch {
    return plain;
  }
}

export class Search {
  /**
   * @param {string} query
   * @param {import('./frames.js').Frames} frames
   * @param {boolean} inverted
   */
  constructor(query, frames, inverted) {
    const ids = new Int32Array(frames.root).map((_, id) => id);
    const matches = (/** @type {RegExp} */ pattern, /** @type {number} */ id) => {
      const { name, label } = frames.get(id);
      return pattern.test(name) || (label !== name && pattern.test(label));
    };
    const pattern = patternOf(query, (plain) => ids.some((id) => matches(plain, id)));
    this.pattern = pattern;
    /** By frame: 1 if it matches. */
    this.frames = ids.map((id) => Number(matches(pattern, id)));
    /** By row: the deepest level of the flame graph at which its stack matches, or 0. */
    this.reach = this.reachOfRows(frames, inverted);
  }

  /**
   * @param {import('./frames.js').Frames} frames
   * @param {boolean} inverted
   */
  reachOfRows({ profile: { nodes, rows }, ofSite, groups }, inverted) {
    const depth = new Int32Array(nodes.site.length);
    const reach = new Int32Array(nodes.site.length);
    for (let node = 1; node < reach.length; node++) {
      const parent = nodes.parent[node];
      const hit = this.frames[ofSite[nodes.site[node]]];
      depth[node] = depth[parent] + 1;
      if (inverted) reach[node] = reach[parent] ? reach[parent] + 1 : hit;
      else reach[node] = hit ? depth[node] : reach[parent];
    }
    return rows.node.map((node, row) => {
      if (reach[node]) return groups.length + reach[node];
      let level = groups.length;
      while (level > 0 && !this.frames[groups[level - 1][row]]) level--;
      return level;
    });
  }

  /**
   * The weight of the stacks in a slice of the tree's rows that match at `level` or deeper. Each counts once.
   * @param {FlameTree} tree
   * @param {{first: number, end: number}} slice
   * @param {number} level
   */
  weightIn({ order, selection }, { first, end }, level) {
    let weight = 0;
    for (let position = first; position < end; position++) {
      if (this.reach[order[position]] >= Math.max(level, 1)) weight += selection.weights[order[position]];
    }
    return weight;
  }

  /**
   * The heaviest nodes that match and are not inside a match.
   * @param {FlameTree} tree
   * @param {number} most
   */
  heaviest(tree, most) {
    /** @type {FlameNode[]} */
    const found = [];
    const lightestFirst = [{ node: tree.root, weight: 0 }];
    for (let next; found.length < most && (next = lightestFirst.pop()); ) {
      if (this.frames[next.node.frame]) {
        found.push(next.node);
        continue;
      }
      for (const node of tree.childrenOf(next.node)) {
        const weight = this.weightIn(tree, node, node.level);
        if (weight > 0) lightestFirst.push({ node, weight });
      }
      lightestFirst.sort((a, b) => a.weight - b.weight).splice(0, lightestFirst.length - 20 * most);
    }
    return found;
  }
}

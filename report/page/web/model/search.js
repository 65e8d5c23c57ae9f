// Which frames and stacks a search matches. The rules are those of `--focus`, in frame_filter.cpp.
import { baseName } from '../base/format.js';
import { compilePattern, escapePattern } from './pattern.js';

/**
 * @typedef {import('../base/data.js').Profile} Profile
 * @typedef {import('./flame_tree.js').FlameNode} FlameNode
 * @typedef {import('./flame_tree.js').FlameTree} FlameTree
 */

/**
 * By site: 1 if it matches.
 * @param {Profile} profile
 * @param {string} query
 * @param {RegExp} pattern
 */
function matchingSites({ functions, modules, files, sites }, query, pattern) {
  const pathOf = (/** @type {string} */ path) => (query.includes('/') ? path : baseName(path));
  const ofModule = modules.map((path) => path !== '' && pattern.test(pathOf(path)));
  const ofFile = files.map(({ path }) => pattern.test(pathOf(path)));
  const labelOf = (/** @type {number} */ fn) => (query.includes('`') ? `${functions[fn].module}\`` : '') + functions[fn].shown;
  const ofFunction = functions.map(
    ({ name, shown, brief, narrow, moduleIndex }, fn) =>
      ofModule[moduleIndex] || narrow[0].includes(query) || [name, shown, brief, labelOf(fn)].some((each) => pattern.test(each)),
  );
  const line = Number(query.match(/:(\d+)\$?$/)?.[1]);
  return sites.fn.map((fn, site) => {
    const file = sites.file[site];
    if (ofFunction[fn] || ofFile[file]) return 1;
    if (file < 0 || sites.line[site] !== line) return 0;
    const place = `${pathOf(files[file].path)}:${line}`;
    return Number([place, `${labelOf(fn)} ${place}`, `${labelOf(fn)}:${line}`].some((each) => pattern.test(each)));
  });
}

/** It depends on the profile and the query alone, so no switch of the view changes the matched share. */
export class Search {
  /**
   * @param {Profile} profile
   * @param {string} query
   */
  constructor(profile, query) {
    const { functions, nodes, rows } = profile;
    const bare = query.replace(/^[^`]*`|( \S+)?:\d+$/g, '');
    const isName = functions.some(({ name, shown }) => query === name || query === shown || bare === shown);
    const compiled = compilePattern(isName ? escapePattern(query) : query);
    /** Why the query is no regular expression, and so was taken as plain text; or empty. */
    this.fault = typeof compiled === 'string' && !functions.some(({ narrow }) => narrow.includes(query)) ? compiled : '';
    /** By site: 1 if it matches. */
    this.sites = matchingSites(profile, query, typeof compiled === 'string' ? new RegExp(escapePattern(query)) : compiled);

    // `--focus` comes before `--mine`, and so never sees the last site, `[no own code]`.
    if (!profile.comparison) this.sites[this.sites.length - 1] = 0;

    const ofNode = new Uint8Array(nodes.site.length);
    for (let node = 1; node < ofNode.length; node++) ofNode[node] = this.sites[nodes.site[node]] || ofNode[nodes.parent[node]];
    /** By row: 1 if its stack has a match, even one that `mine` cuts off. */
    this.rows = rows.node.map((node) => ofNode[node]);
  }

  /**
   * The sum over the rows that match.
   * @param {Float64Array} values by row
   */
  sum(values) {
    return values.reduce((sum, value, row) => (this.rows[row] ? sum + value : sum), 0);
  }
}

/** Where a search's matches are in one flame graph. */
export class Matches {
  /**
   * @param {Search} search
   * @param {FlameTree} tree
   */
  constructor(search, tree) {
    const { frames, inverted, profile, selection } = tree;
    const { nodes } = profile;
    this.tree = tree;
    /** By frame: 1 if one of its sites matches. */
    this.frames = new Uint8Array(frames.root + 1);
    search.sites.forEach((matches, site) => (this.frames[frames.ofSite[site]] |= matches));

    const depth = new Int32Array(nodes.site.length);
    const reach = new Int32Array(nodes.site.length);
    for (let node = 1; node < reach.length; node++) {
      const parent = nodes.parent[node];
      const hit = search.sites[nodes.site[node]];
      depth[node] = depth[parent] + 1;
      if (inverted) reach[node] = reach[parent] ? reach[parent] + 1 : hit;
      else reach[node] = hit ? depth[node] : reach[parent];
    }
    /** By row: the deepest level of the graph at which its stack matches, or 0. */
    this.reach = selection.leaves.map((node) => reach[node] && frames.groups.length + reach[node]);
  }

  /**
   * The weight of the node's stacks that match at `level` or deeper. Each counts once.
   * @param {FlameNode} node
   */
  weightIn({ first, end, level: own }, level = own) {
    const { order, selection } = this.tree;
    let weight = 0;
    for (let position = first; position < end; position++) {
      if (this.reach[order[position]] >= Math.max(level, 1)) weight += selection.weights[order[position]];
    }
    return weight;
  }

  /**
   * A search for a line matches a function's frame only where that line is in it.
   * @param {FlameNode} node
   */
  has(node) {
    return this.frames[node.frame] === 1 && this.weightIn(node) > 0;
  }

  /**
   * The heaviest nodes that match and are not inside a match.
   * @param {number} most
   */
  heaviest(most) {
    /** @type {FlameNode[]} */
    const found = [];
    const lightestFirst = [{ node: this.tree.root, weight: 0 }];
    for (let next; found.length < most && (next = lightestFirst.pop()); ) {
      if (this.frames[next.node.frame]) {
        found.push(next.node);
        continue;
      }
      for (const node of this.tree.childrenOf(next.node)) {
        const weight = this.weightIn(node);
        if (weight > 0) lightestFirst.push({ node, weight });
      }
      lightestFirst.sort((a, b) => a.weight - b.weight).splice(0, lightestFirst.length - 20 * most);
    }
    return found;
  }
}

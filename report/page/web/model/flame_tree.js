// The tree that the flame graph draws. A node gets its children only when they are asked for, so the cost of a view
// follows what is wide enough to see, not the size of the profile.

export class FlameNode {
  /**
   * @param {number} frame
   * @param {FlameNode | null} parent
   */
  constructor(frame, parent) {
    this.frame = frame;
    this.parent = parent;
    /** @type {number} */
    this.level = parent ? parent.level + 1 : 0;
    this.weight = 0;
    this.samples = 0;
    /** The node's rows are this slice of FlameTree.order. */
    this.first = 0;
    this.end = 0;
    /** Whether every call that it stands for was inlined. */
    this.inlined = parent !== null;
    /** One of the profile's nodes that it stands for; in a diff, the only one. */
    this.source = 0;
    /** @type {FlameNode[] | null} */
    this.children = null;
  }

  /** From below the root down to this node. */
  path() {
    /** @type {FlameNode[]} */
    const nodes = [];
    for (let node = /** @type {FlameNode} */ (this); node.parent; node = node.parent) nodes.push(node);
    return nodes.reverse();
  }
}

export class FlameTree {
  /**
   * @param {import('./selection.js').Selection} selection
   * @param {import('./frames.js').Frames} frames
   * @param {boolean} inverted
   */
  constructor(selection, frames, inverted) {
    const { profile, weights } = selection;
    this.profile = profile;
    this.selection = selection;
    this.frames = frames;
    this.inverted = inverted;
    /** The rows. Until a node has children, its rows are in the profile's order. */
    this.order = new Int32Array(weights.length).map((_, row) => row).filter((row) => weights[row] > 0);
    /** By row: the node of its stack that was last placed, or -1. */
    this.cursors = new Int32Array(weights.length).fill(-1);
    this.root = new FlameNode(frames.root, null);
    this.root.weight = selection.weight;
    this.root.samples = selection.sampleCount;
    this.root.end = this.order.length;

    this.slotOfFrame = new Int32Array(frames.root).fill(-1);
    this.slotOfPosition = new Int32Array(this.order.length);
    this.spareOrder = new Int32Array(this.order.length);
    this.lastCallee = 0;
  }

  /**
   * Heaviest first.
   * @param {FlameNode} node
   */
  childrenOf(node) {
    return (node.children ??= this.split(node));
  }

  /** @param {FlameNode} node */
  selfWeight(node) {
    const first = this.childrenOf(node).at(-1)?.end ?? node.first;
    return this.order.subarray(first, node.end).reduce((sum, row) => sum + this.selection.weights[row], 0);
  }

  /** @param {FlameNode} node */
  keyOf(node) {
    return node
      .path()
      .map(({ frame }) => this.frames.key(frame))
      .join('.');
  }

  /**
   * The node of `key`, or the nearest of its callers that this tree has.
   * @param {string} key
   */
  find(key) {
    let node = this.root;
    for (const part of key ? key.split('.') : []) {
      const child = this.childrenOf(node).find(({ frame }) => this.frames.key(frame) === part);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /**
   * Moves the row's cursor a frame along its stack, and returns it; 0 at the stack's end.
   * @param {number} row
   */
  advance(row) {
    const { parent, end } = this.profile.nodes;
    const leaf = this.selection.leaves[row];
    const cursor = this.cursors[row];
    if (this.inverted) return (this.cursors[row] = cursor < 0 ? leaf : parent[cursor]);
    if (cursor === leaf) return 0;
    // Rows come mostly in order, so the search for the callee that leads to the leaf goes on where the last one ended.
    const caller = Math.max(cursor, 0);
    let callee = parent[this.lastCallee] === caller && this.lastCallee <= leaf ? this.lastCallee : caller + 1;
    while (end[callee] <= leaf) callee = end[callee];
    return (this.cursors[row] = this.lastCallee = callee);
  }

  /**
   * Deals the node's rows out to its children by their next frame.
   * @param {FlameNode} node
   */
  split(node) {
    const { order, slotOfFrame, slotOfPosition } = this;
    const { nodes, sites } = this.profile;
    const { weights, samples } = this.selection;
    const groupOfRow = this.frames.groups.at(node.level);
    const frameOfSite = this.frames.ofSite;
    /** @type {FlameNode[]} */
    const children = [];
    for (let position = node.first; position < node.end; position++) {
      const row = order[position];
      const source = groupOfRow ? 0 : this.advance(row);
      slotOfPosition[position] = -1;
      if (!groupOfRow && source === 0) continue;
      const site = nodes.site[source];
      const frame = groupOfRow ? groupOfRow[row] : frameOfSite[site];
      if (slotOfFrame[frame] < 0) slotOfFrame[frame] = children.push(new FlameNode(frame, node)) - 1;
      const child = children[(slotOfPosition[position] = slotOfFrame[frame])];
      child.weight += weights[row];
      child.samples += samples[row];
      child.end++;
      child.source = source;
      if (groupOfRow || !sites.inlined[site]) child.inlined = false;
    }
    for (const child of children) slotOfFrame[child.frame] = -1;
    return this.arrange(node, children);
  }

  /**
   * Sorts the children, and gives each a slice of the node's rows. Those that end in the node come last.
   * @param {FlameNode} node
   * @param {FlameNode[]} slots the children as slotOfPosition numbers them, each with its count of rows as `end`
   */
  arrange(node, slots) {
    const { order, spareOrder, slotOfPosition } = this;
    if (slots.length === 1 && slots[0].end === node.end - node.first) {
      slots[0].first = node.first;
      slots[0].end = node.end;
      return slots;
    }
    const children = slots.slice().sort((a, b) => b.weight - a.weight || a.frame - b.frame);
    let next = node.first;
    for (const child of children) {
      child.first = next;
      next += child.end;
      child.end = child.first;
    }
    for (let position = node.first; position < node.end; position++) {
      const slot = slotOfPosition[position];
      spareOrder[slot < 0 ? next++ : slots[slot].end++] = order[position];
    }
    order.set(spareOrder.subarray(node.first, node.end), node.first);
    return children;
  }
}

// Where the frames go, in CSS pixels.

/**
 * @typedef {import('../model/flame_tree.js').FlameNode} FlameNode
 * @typedef {object} Box
 * @property {FlameNode} node
 * @property {number} left
 * @property {number} width
 * @property {number} crowd 0, or how many frames, from `node` on, it stands for because each is too narrow to draw.
 */

const LEAST_WIDTH = 2;

/**
 * The boxes of each level, from left to right. `zoomed` and its callers fill the width.
 * @param {import('../model/flame_tree.js').FlameTree} tree
 * @param {FlameNode} zoomed
 * @param {number} width
 */
export function layOut(tree, zoomed, width) {
  if (zoomed.weight === 0) return [];
  /** @type {Box[][]} */
  const levels = [tree.root, ...zoomed.path()].map((node) => [{ node, left: 0, width, crowd: 0 }]);
  for (let level = zoomed.level; level < levels.length; level++) {
    /** @type {Box[]} */
    const below = [];
    for (const box of levels[level]) {
      if (!box.crowd) addChildren(tree.childrenOf(box.node), box.left, width / zoomed.weight, below);
    }
    if (below.length > 0) levels.push(below);
  }
  return levels;
}

/**
 * @param {FlameNode[]} children
 * @param {number} left
 * @param {number} scale
 * @param {Box[]} boxes
 */
function addChildren(children, left, scale, boxes) {
  let index = 0;
  for (; index < children.length && children[index].weight * scale >= LEAST_WIDTH; index++) {
    const width = children[index].weight * scale;
    boxes.push({ node: children[index], left, width, crowd: 0 });
    left += width;
  }
  if (index === children.length) return;
  const crowd = { node: children[index], left, width: 0, crowd: children.length - index };
  for (; index < children.length; index++) crowd.width += children[index].weight * scale;
  boxes.push(crowd);
}

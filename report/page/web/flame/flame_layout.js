// Where the frames go, in CSS pixels.

/**
 * @typedef {import('../model/flame_tree.js').FlameNode} FlameNode
 * @typedef {object} Box
 * @property {FlameNode} node
 * @property {number} left
 * @property {number} width
 * @property {number} crowd 0, or how many frames, from `node` on, it stands for because each is too narrow to draw.
 * @property {number} [matched] The share of the box that a search marks.
 */

const LEAST_WIDTH = 2;
/** The first frame of an opened crowd has room for a short name, and so has the box of those that do not fit. */
const OPENED_WIDTH = 80;

/**
 * The frames that the box stands for.
 * @param {{node: FlameNode, crowd: number}} box
 */
export function membersOf({ node, crowd }) {
  return crowd ? (node.parent?.children?.slice(-crowd) ?? []) : [node];
}

/** @param {FlameNode[]} nodes */
export function weightOf(nodes) {
  return nodes.reduce((sum, { weight }) => sum + weight, 0);
}

/**
 * The boxes of each level, from left to right. The zoomed node and its callers fill the width.
 * @param {import('../model/flame_tree.js').FlameTree} tree
 * @param {{node: FlameNode, crowd: FlameNode | null}} zoom
 * @param {number} width
 */
export function layOut(tree, { node: zoomed, crowd }, width) {
  if (zoomed.weight === 0) return [];
  /** @type {Box[][]} */
  const levels = [tree.root, ...zoomed.path()].map((node) => [{ node, left: 0, width, crowd: 0 }]);
  let scale = width / zoomed.weight;
  if (crowd) {
    const members = tree.childrenOf(zoomed).slice(tree.childrenOf(zoomed).indexOf(crowd));
    scale = Math.max(width / weightOf(members), OPENED_WIDTH / crowd.weight);
    levels.push(openedBoxes(members, scale, width));
  }
  for (let level = levels.length - 1; level < levels.length; level++) {
    /** @type {Box[]} */
    const below = [];
    for (const box of levels[level]) {
      if (!box.crowd) addChildren(tree.childrenOf(box.node), box.left, scale, below);
    }
    if (below.length > 0) levels.push(below);
  }
  return levels;
}

/**
 * If the members overflow the width, the rest are again a crowd, which is not to scale.
 * @param {FlameNode[]} members
 * @param {number} scale
 * @param {number} width
 */
function openedBoxes(members, scale, width) {
  /** @type {Box[]} */
  const boxes = [];
  addChildren(members, 0, scale, boxes);
  if (weightOf(members) * scale < width + 1) return boxes;
  const fitting = boxes.findIndex((box, index) => index > 0 && box.left + box.width > width - OPENED_WIDTH);
  if (fitting < 0) return boxes;
  const { node, left } = boxes[fitting];
  return [...boxes.slice(0, fitting), { node, left, width: width - left, crowd: members.length - fitting }];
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

/**
 * Sets each box's `matched`. A match must show even where it is too narrow to draw, so a crowd has the share of its
 * stacks that match in it or below it.
 * @param {Box[][]} levels
 * @param {import('../model/search.js').Matches | null} matches
 */
export function markMatches(levels, matches) {
  for (const box of levels.flat()) {
    if (!matches || !box.crowd) {
      box.matched = Number(matches?.has(box.node) ?? false);
      continue;
    }
    const members = membersOf(box);
    box.matched = members.reduce((sum, member) => sum + matches.weightIn(member), 0) / weightOf(members);
  }
}

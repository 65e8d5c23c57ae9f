// What the tooltip says of a frame.
import { describeChange } from '../base/changes.js';
import { element, factList } from '../base/dom.js';
import { formatPlural, formatShare } from '../base/format.js';
import { membersOf, weightOf } from './flame_layout.js';

/**
 * @typedef {import('../model/model.js').Model} Model
 * @typedef {import('../base/dom.js').Fact} Fact
 */

/**
 * @param {Model} model
 * @param {import('../model/flame_tree.js').FlameNode} node
 * @returns {Fact[]}
 */
function costFacts(model, node) {
  const [selection, zoomed] = [model.selection(), model.zoomed()];
  const cost = (/** @type {number} */ weight) => `${formatShare(selection.share(weight))} · ${selection.amount(weight)}`;
  /** @type {Fact[]} */
  const facts = [['Total', `${formatShare(selection.share(node.weight))} · ${selection.describe(node)}`]];
  if (!model.inverted && node.parent) facts.push(['Self', cost(model.tree().selfWeight(node))]);
  if (zoomed.parent && node.level > zoomed.level) facts.push(['Of zoom', formatShare(node.weight / zoomed.weight)]);
  return facts;
}

/**
 * @param {Model} model
 * @param {import('../model/flame_tree.js').FlameNode} node
 * @returns {Fact[]}
 */
function changeFacts(model, node) {
  const { unit } = model.selection().event;
  const { self, total } = model.changeOf(node);
  const everywhere = model.profile.functions[model.frames().get(node.frame).fn]?.change?.self;
  /** @type {Fact[]} */
  const facts = [['Total', describeChange(total, unit)]];
  if (model.profile.reversed) return facts;
  if (self.before + self.after > 0) facts.push(['Self', describeChange(self, unit)]);
  if (everywhere && everywhere.before + everywhere.after > 1.001 * (self.before + self.after)) {
    facts.push(['Self in all stacks', describeChange(everywhere, unit)]);
  }
  return facts;
}

/**
 * @param {Model} model
 * @param {import('./flame_layout.js').Box} box
 */
export function frameCard(model, box) {
  const { node, crowd } = box;
  const { name, place, fn } = model.frames().get(node.frame);
  const code = model.profile.functions[fn];
  // Namesakes are shown with where they are declared.
  const declared = place ? '' : code?.shown.match(/ \((\S+:\d+)\)$/)?.[1];
  const origin = [code?.module, place || declared, node.inlined && 'inlined'].filter(Boolean).join(' · ');
  const facts = model.profile.comparison ? changeFacts(model, node) : costFacts(model, node);
  const together = model.profile.comparison ? '' : `, ${formatShare(model.selection().share(weightOf(membersOf(box))))} together`;
  const lead = crowd > 1 ? `${formatPlural(crowd, 'narrow frame')}${together}. Click to open them. The largest:` : '';
  return [element('div', 'muted', lead), element('div', 'name', name), element('div', 'muted', origin), factList(facts)];
}

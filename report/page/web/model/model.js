// All that follows from the profile and the view. Each part is worked out when first needed, and again only when
// what it depends on has changed; so a panel can tell by identity whether it must draw again.
import { derived } from '../base/memo.js';
import { Costs } from './costs.js';
import { FlameTree } from './flame_tree.js';
import { Frames, linesOfFiles, linesOfFunctions } from './frames.js';
import { Lanes } from './lanes.js';
import { Matches, Search } from './search.js';
import { ownLeaves, Selection } from './selection.js';
import { ViewStore } from './view.js';

/** @typedef {import('./flame_tree.js').FlameNode} FlameNode */

/** Ends a zoom that opens the box of narrow frames which starts with its last frame. */
const CROWD_MARK = '~';

export class Model extends ViewStore {
  /**
   * @param {import('../base/data.js').Profile} profile
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    super(profile.opening, onChange);
    /** A live page replaces it. */
    this.profile = profile;
    this.systemIsDark = matchMedia('(prefers-color-scheme: dark)');
    this.systemIsDark.addEventListener('change', onChange);

    this.leaves = derived(
      () => [this.profile, this.view.mine],
      () => (this.view.mine && !this.profile.comparison ? ownLeaves(this.profile) : this.profile.rows.node),
    );
    this.selection = derived(
      () => [this.leaves(), this.view.event, this.view.thread, this.view.label, this.view.range, this.view.took],
      () => new Selection(this.profile, this.view, this.leaves()),
    );
    /** What gives the frames their widths. No figure comes from it, since in a diff a menu changes it. */
    this.drawn = derived(
      () => [this.selection(), this.view.widths],
      () => {
        const run = this.profile.comparison ? ['before', 'after'].indexOf(this.view.widths) : -1;
        return run < 0 ? this.selection() : new Selection(this.profile, this.view, this.leaves(), run);
      },
    );
    this.frames = derived(
      () => [this.profile, this.view.lines, this.view.modules, this.view.threads, this.view.processes, this.view.grouped],
      () => new Frames(this.profile, this.view),
    );
    this.tree = derived(
      () => [this.drawn(), this.frames(), this.inverted],
      () => new FlameTree(this.drawn(), this.frames(), this.inverted),
    );
    /** The node that fills the width; and if a box of its narrow callees is open, the first of those. */
    this.zoom = derived(
      () => [this.tree(), this.view.zoom],
      () => {
        const key = this.view.zoom.replace(CROWD_MARK, '');
        const node = this.tree().find(key);
        const opensCrowd = key !== this.view.zoom && node.level === key.split('.').length;
        return opensCrowd && node.parent ? { node: node.parent, crowd: node } : { node, crowd: null };
      },
    );
    this.search = derived(
      () => [this.profile, this.view.search],
      () => (this.view.search ? new Search(this.profile, this.view.search) : null),
    );
    this.matches = derived(
      () => [this.search(), this.tree()],
      () => {
        const search = this.search();
        return search && new Matches(search, this.tree());
      },
    );
    this.lanes = derived(
      () => [this.profile, this.selection().eventIndex, this.selection().label, this.view.took],
      () => new Lanes(this.selection()),
    );
    this.threadShares = this.ofSelection(() => this.selection().sharesBy('thread'));
    this.costs = this.ofSelection(() => new Costs(this.profile, this.leaves(), this.selection().weights));
    this.functionCosts = this.ofSelection(() => this.costs().functions());
    this.lineInFunction = this.ofProfile(() => linesOfFunctions(this.profile));
    this.lineInFile = this.ofProfile(() => linesOfFiles(this.profile));
    this.lineCosts = this.ofSelection(() => this.costs().lines(this.lineInFunction()));
    this.before = this.ofProfile(() => new Costs(this.profile, this.leaves(), this.profile.changes.before));
    this.after = this.ofProfile(() => new Costs(this.profile, this.leaves(), this.profile.changes.after));
  }

  /**
   * @template T
   * @param {() => T} compute
   */
  ofProfile(compute) {
    return derived(() => [this.profile], compute);
  }

  /**
   * @template T
   * @param {() => T} compute
   */
  ofSelection(compute) {
    return derived(() => [this.selection()], compute);
  }

  zoomed() {
    return this.zoom().node;
  }

  /** A diff knows the noise of its own stacks only, so it cannot be turned over. */
  get inverted() {
    return this.view.inverted && !this.profile.comparison;
  }

  get dark() {
    return this.view.theme ? this.view.theme === 'dark' : this.systemIsDark.matches;
  }

  get hasLines() {
    return this.profile.files.length > 0 && !this.profile.comparison;
  }

  get tabs() {
    return ['flame', 'functions', ...(this.hasLines ? ['lines'] : [])];
  }

  get tab() {
    return this.tabs.includes(this.view.tab) ? this.view.tab : 'flame';
  }

  /** -1 if there is none. */
  get selectedFunction() {
    return this.view.selected ? this.profile.functions.findIndex(({ key }) => key === this.view.selected) : -1;
  }

  /**
   * Empty for a node that is no function.
   * @param {FlameNode} node
   */
  functionKeyOf(node) {
    return this.profile.functions[this.frames().get(node.frame).fn]?.key ?? '';
  }

  /** @param {FlameNode} node */
  zoomTo(node) {
    this.go({ zoom: this.tree().keyOf(node), selected: this.view.details ? this.functionKeyOf(node) : '' });
  }

  /** @param {FlameNode} first the heaviest of the narrow frames */
  openCrowd(first) {
    this.go({ zoom: this.tree().keyOf(first) + CROWD_MARK });
  }

  /**
   * In a diff: how the node's own cost changed, and its cost with its callees. In a reversed diff, all the cost of a
   * node is the own cost of the function above it.
   * @param {FlameNode} node
   */
  changeOf({ source }) {
    const [before, after, { changes, reversed }] = [this.before(), this.after(), this.profile];
    const total = { before: before.total[source], after: after.total[source], noise: changes.noise[source] };
    const self = { before: before.self[source], after: after.self[source], noise: changes.selfNoise[source] };
    return { self: reversed && source > 0 ? total : self, total };
  }
}

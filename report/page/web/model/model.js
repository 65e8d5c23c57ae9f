// All that follows from the profile and the view. Each part is worked out when first needed, and again only when
// what it depends on has changed; so a panel can tell by identity whether it must draw again.
import { Costs } from './costs.js';
import { FlameTree } from './flame_tree.js';
import { Frames, functionKey, lineSites } from './frames.js';
import { Lanes } from './lanes.js';
import { Search } from './search.js';
import { Selection } from './selection.js';
import { ViewStore } from './view.js';

/** Remembers a list of inputs. */
export class Inputs {
  /** @type {unknown[] | null} */
  last = null;

  /** @param {...unknown} inputs */
  changed(...inputs) {
    const { last } = this;
    this.last = inputs;
    return !last || inputs.some((input, index) => input !== last[index]);
  }
}

/**
 * @template T
 * @param {() => unknown[]} inputsOf
 * @param {() => T} compute
 * @returns {() => T}
 */
function derived(inputsOf, compute) {
  const inputs = new Inputs();
  /** @type {T} */
  let value;
  return () => (inputs.changed(...inputsOf()) ? (value = compute()) : value);
}

/**
 * @template T
 * @param {() => T} compute
 */
function once(compute) {
  return derived(() => [], compute);
}

export class Model extends ViewStore {
  /**
   * @param {import('../base/data.js').Profile} profile
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    super(profile.opening, onChange);
    this.profile = profile;
    this.systemIsDark = matchMedia('(prefers-color-scheme: dark)');
    this.systemIsDark.addEventListener('change', onChange);

    this.selection = derived(
      () => [this.view.event, this.view.thread, this.view.label, this.view.range, this.view.widths],
      () => new Selection(profile, this.view),
    );
    this.frames = derived(
      () => [this.view.lines, this.view.modules, this.view.threads, this.view.processes, this.view.grouped],
      () => new Frames(profile, this.view),
    );
    this.tree = derived(
      () => [this.selection(), this.frames(), this.inverted],
      () => new FlameTree(this.selection(), this.frames(), this.inverted),
    );
    this.zoomed = derived(
      () => [this.tree(), this.view.zoom],
      () => this.tree().find(this.view.zoom),
    );
    this.search = derived(
      () => [this.view.search, this.frames(), this.inverted],
      () => (this.view.search ? new Search(this.view.search, this.frames(), this.inverted) : null),
    );
    this.lanes = derived(
      () => [this.selection().eventIndex, this.selection().label],
      () => new Lanes(this.selection()),
    );
    this.costs = derived(
      () => [this.selection()],
      () => new Costs(profile, this.selection().weights),
    );
    this.functionCosts = derived(
      () => [this.costs()],
      () => this.costs().functions(),
    );
    this.lineOfSite = once(() => lineSites(profile));
    this.lineCosts = derived(
      () => [this.costs()],
      () => this.costs().lines(this.lineOfSite()),
    );
    this.before = once(() => new Costs(profile, profile.changes.before));
    this.after = once(() => new Costs(profile, profile.changes.after));
    this.functionKeys = once(() => profile.functions.map(functionKey));
  }

  /** A diff knows the noise of its own stacks only, so it cannot be turned over. */
  get inverted() {
    return this.view.inverted && !this.profile.comparison;
  }

  get dark() {
    return this.view.theme ? this.view.theme === 'dark' : this.systemIsDark.matches;
  }

  get tabs() {
    return ['flame', 'functions', ...(this.profile.files.length > 0 ? ['lines'] : [])];
  }

  get tab() {
    return this.tabs.includes(this.view.tab) ? this.view.tab : 'flame';
  }

  /** -1 if there is none. */
  get selectedFunction() {
    return this.view.selected ? this.functionKeys().indexOf(this.view.selected) : -1;
  }

  /** @param {import('./flame_tree.js').FlameNode} node */
  zoomTo(node) {
    const fn = this.profile.functions[this.frames().get(node.frame).fn];
    this.go({ zoom: this.tree().keyOf(node), selected: fn && this.view.details ? functionKey(fn) : '' });
  }

  /**
   * In a diff: how the node's own cost changed, and its cost with its callees.
   * @param {import('./flame_tree.js').FlameNode} node
   */
  changeOf({ source }) {
    const [before, after, { changes }] = [this.before(), this.after(), this.profile];
    return {
      self: { before: before.self[source], after: after.self[source], noise: changes.selfNoise[source] },
      total: { before: before.total[source], after: after.total[source], noise: changes.noise[source] },
    };
  }
}

// What a box of the flame graph stands for: a function, a line of one, a thread or a process.
import { hashOf } from './format.js';

/**
 * @typedef {import('./data.js').Profile} Profile
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} label The name, with the module and the line if the view asks for them.
 * @property {string} brief The label for a narrow box.
 * @property {string} stub The label for a box that is narrower still.
 * @property {string} place `file:line`, or empty.
 * @property {number} fn -1 for a thread, a process or the root.
 */

/** @param {import('./data.js').ProfileFunction} fn */
export function functionKey(fn) {
  return hashOf(`${fn.module}\`${fn.name}`).toString(36);
}

/**
 * @param {Profile} profile
 * @param {number} site
 */
export function placeOf({ sites, files }, site) {
  const path = files[sites.file[site]]?.path;
  return path === undefined ? '' : `${path.slice(path.lastIndexOf('/') + 1)}:${sites.line[site]}`;
}

/**
 * `run` for `ns::Task<int>::run(bool) const`. An operator or a lambda keeps the scope that says whose it is.
 * @param {string} name
 */
function unscoped(name) {
  if (!name.includes('::')) return name;
  for (let longer = ''; longer !== name; ) {
    longer = name;
    name = name.replace(/(?<!operator[<>=-]*)<[^<>]*>|\([^()]*\)( const)?/g, '');
  }
  const scopes = name.split('::');
  let first = scopes.length - 1;
  while (first > 0 && /^(operator|\{)/.test(scopes[first])) first--;
  return scopes.slice(first).join('::');
}

/**
 * For each of `count` things, the first one with the same key.
 * @param {number} count
 * @param {(index: number) => string} keyOf
 */
function firstAlike(count, keyOf) {
  /** @type {Map<string, number>} */
  const first = new Map();
  return new Int32Array(count).map((_, index) => {
    const key = keyOf(index);
    if (!first.has(key)) first.set(key, index);
    return first.get(key) ?? index;
  });
}

/**
 * For each site, the one that stands for its line, inlined or not.
 * @param {Profile} profile
 */
export function lineSites({ sites }) {
  return firstAlike(sites.fn.length, (site) => `${sites.fn[site]} ${sites.file[site]} ${sites.line[site]}`);
}

/** Numbers the frames: first functions or lines, then threads, then processes, and last the root. */
export class Frames {
  /**
   * @param {Profile} profile
   * @param {import('./view.js').View} view
   */
  constructor(profile, { lines, modules, threads, processes }) {
    this.profile = profile;
    this.lines = lines;
    this.modules = modules;
    this.ofSite = lines ? lineSites(profile) : profile.sites.fn;
    this.firstThread = lines ? profile.sites.fn.length : profile.functions.length;
    this.firstProcess = this.firstThread + profile.threads.length;
    this.root = this.firstProcess + profile.threads.length;

    const ofProcess = firstAlike(profile.threads.length, (thread) => profile.threads[thread].process);
    /** For each level that keeps processes or threads apart, the frame of each thread. */
    this.groups = /** @type {Int32Array[]} */ ([]);
    if (processes) this.groups.push(ofProcess.map((first) => this.firstProcess + first));
    if (threads) this.groups.push(ofProcess.map((_, thread) => this.firstThread + thread));
    /** @type {Frame[]} */
    this.known = new Array(this.root + 1);
  }

  /** @param {number} id */
  get(id) {
    return (this.known[id] ??= id < this.firstThread ? this.describeCode(id) : this.describeGroup(id));
  }

  /**
   * How the URL names the frame.
   * @param {number} id
   */
  key(id) {
    const { fn, name, place } = this.get(id);
    return hashOf(`${this.profile.functions[fn]?.module}\`${name}${place}`).toString(36);
  }

  /**
   * @param {number} id
   * @returns {Frame}
   */
  describeCode(id) {
    const fn = this.lines ? this.profile.sites.fn[id] : id;
    const { name, brief, module, named } = this.profile.functions[fn];
    const place = this.lines ? placeOf(this.profile, id) : '';
    const before = this.modules && named && module ? `${module}\`` : '';
    const after = place && ` ${place}`;
    const stub = unscoped(brief ?? name) + after;
    return { name, label: before + name + after, brief: before + (brief ?? name) + after, stub, place, fn };
  }

  /**
   * @param {number} id
   * @returns {Frame}
   */
  describeGroup(id) {
    const { threads } = this.profile;
    let name = 'all';
    if (id < this.firstProcess) name = `[${threads[id - this.firstThread].name}]`;
    else if (id < this.root) name = `[${threads[id - this.firstProcess].process}]`;
    return { name, label: name, brief: name, stub: name, place: '', fn: -1 };
  }
}

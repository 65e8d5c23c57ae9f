// What a box of the flame graph stands for: a function, a line of one, a thread or a process.
import { hashOf } from '../base/format.js';

/**
 * @typedef {import('../base/data.js').Profile} Profile
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} label The name, with the module and the line if the view asks for them.
 * @property {string} brief The label for a narrow box.
 * @property {string} stub The label for a box that is narrower still.
 * @property {string} place `file:line`, or empty.
 * @property {number} fn -1 for a thread or another group, and for the root.
 */

/** @param {import('../base/data.js').ProfileFunction} fn */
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

/** Numbers the frames: first functions or sites, then threads, processes and label values, and last the root. */
export class Frames {
  /**
   * @param {Profile} profile
   * @param {import('./view.js').View} view
   */
  constructor(profile, { lines, modules, threads, processes, grouped }) {
    const { sites, rows, comparison } = profile;
    this.profile = profile;
    this.modules = modules;
    // A diff knows the noise of its own nodes only, so no two of them may become one.
    this.bySite = lines || comparison;
    this.ofSite = comparison ? sites.fn.map((_, site) => site) : lines ? lineSites(profile) : sites.fn;
    this.firstGroup = this.bySite ? sites.fn.length : profile.functions.length;
    this.groupNames = [
      ...profile.threads.map(({ name }) => `[${name}]`),
      ...profile.threads.map(({ process }) => `[${process}]`),
      ...profile.groups,
      'all',
    ];
    this.root = this.firstGroup + this.groupNames.length - 1;

    const threadCount = profile.threads.length;
    const ofProcess = firstAlike(threadCount, (thread) => profile.threads[thread].process);
    /** For each level that keeps processes, threads or label values apart, the frame of each row. */
    this.groups = /** @type {Int32Array[]} */ ([]);
    if (processes) this.groups.push(rows.thread.map((thread) => this.firstGroup + threadCount + ofProcess[thread]));
    if (threads) this.groups.push(rows.thread.map((thread) => this.firstGroup + thread));
    if (grouped && profile.groups.length > 0) {
      this.groups.push(rows.group.map((group) => this.firstGroup + 2 * threadCount + group));
    }
    /** @type {Frame[]} */
    this.known = new Array(this.root + 1);
  }

  /** @param {number} id */
  get(id) {
    return (this.known[id] ??= id < this.firstGroup ? this.describeCode(id) : this.describeGroup(id));
  }

  /**
   * How the URL names the frame.
   * @param {number} id
   */
  key(id) {
    const { fn, name, place } = this.get(id);
    const inlined = this.profile.comparison && this.profile.sites.inlined[id] ? ' inlined' : '';
    return hashOf(`${this.profile.functions[fn]?.module}\`${name}${place}${inlined}`).toString(36);
  }

  /**
   * @param {number} id
   * @returns {Frame}
   */
  describeCode(id) {
    const fn = this.bySite ? this.profile.sites.fn[id] : id;
    const { name, brief, module, named } = this.profile.functions[fn];
    const place = this.bySite ? placeOf(this.profile, id) : '';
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
    const name = this.groupNames[id - this.firstGroup];
    return { name, label: name, brief: name, stub: name, place: '', fn: -1 };
  }
}

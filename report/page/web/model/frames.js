// What a box of the flame graph stands for: a function, a line of one, a thread or a process.
import { baseName, hashOf } from '../base/format.js';

/**
 * @typedef {import('../base/data.js').Profile} Profile
 * @typedef {object} Frame
 * @property {string} name Whole.
 * @property {string} label The name as the text views show it, with the module and the line if the view asks for them.
 * @property {string[]} narrow Ever shorter names, for a narrow box.
 * @property {string} place `file:line`, or empty.
 * @property {number} fn -1 for a thread or another group, and for the root.
 */

/**
 * @param {Profile} profile
 * @param {number} site
 */
export function placeOf({ sites, files }, site) {
  return sites.line[site] > 0 ? `${baseName(files[sites.file[site]].path)}:${sites.line[site]}` : '';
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
 * For each site, the one that stands for its line in its function, inlined or not.
 * @param {Profile} profile
 */
export function linesOfFunctions({ sites }) {
  return firstAlike(sites.fn.length, (site) => `${sites.fn[site]} ${sites.file[site]} ${sites.line[site]}`);
}

/**
 * For each site, the one that stands for its line in any function, such as another instance of its template.
 * @param {Profile} profile
 */
export function linesOfFiles({ sites }) {
  return firstAlike(sites.fn.length, (site) => `${sites.file[site]} ${sites.line[site]}`);
}

/** Numbers the frames: first functions or sites, then processes, threads and label values, and last the root. */
export class Frames {
  /**
   * @param {Profile} profile
   * @param {import('./view.js').View} view
   */
  constructor(profile, { lines, modules, threads, processes, grouped }) {
    const { sites, rows } = profile;
    this.profile = profile;
    this.modules = modules;
    this.bySite = lines;
    this.ofSite = lines ? linesOfFunctions(profile) : sites.fn;
    this.firstGroup = this.bySite ? sites.fn.length : profile.functions.length;

    /** @type {string[]} */
    this.groupNames = [];
    /** For each level that keeps processes, threads or label values apart, the frame of each row. */
    this.groups = /** @type {Int32Array[]} */ ([]);
    if (processes) this.addLevel(profile.processes, rows.process);
    if (threads) this.addLevel(profile.threads, rows.thread);
    if (grouped && profile.groups.length > 0) this.addLevel(profile.groups, rows.group);
    this.root = this.firstGroup + this.groupNames.push('all') - 1;
    /** @type {Frame[]} */
    this.known = new Array(this.root + 1);
  }

  /**
   * @param {string[]} names
   * @param {Int32Array} nameOfRow
   */
  addLevel(names, nameOfRow) {
    this.groups.push(nameOfRow.map((name) => this.firstGroup + this.groupNames.length + name));
    for (const name of names) this.groupNames.push(`[${name}]`);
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
    return hashOf((this.profile.functions[fn]?.identity ?? name) + place).toString(36);
  }

  /**
   * @param {number} id
   * @returns {Frame}
   */
  describeCode(id) {
    const fn = this.bySite ? this.profile.sites.fn[id] : id;
    const { name, shown, narrow, module, named } = this.profile.functions[fn];
    const place = this.bySite ? placeOf(this.profile, id) : '';
    const before = this.modules && named && module ? `${module}\`` : '';
    return { name, label: before + shown + (place && ` ${place}`), narrow, place, fn };
  }

  /**
   * @param {number} id
   * @returns {Frame}
   */
  describeGroup(id) {
    const name = this.groupNames[id - this.firstGroup];
    return { name, label: name, narrow: [name], place: '', fn: -1 };
  }
}

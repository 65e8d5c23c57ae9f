// Reads what write_page.cpp put into the page. page_data.h says what the fields mean.
import { baseName, hashOf } from './format.js';

/**
 * @typedef {{before: number, after: number, noise: number}} Change
 * @typedef {{self: Change, total: Change, changed: boolean}} FunctionChange
 * @typedef {object} ProfileFunction
 * @property {string} name
 * @property {string} shown
 * @property {string} brief
 * @property {string[]} narrow
 * @property {number} moduleIndex
 * @property {string} module The file's base name.
 * @property {string} identity No other function of the profile has it, and a later profile of the program has it too.
 * @property {string} key How the URL names the function.
 * @property {boolean} named
 * @property {boolean} [marker]
 * @property {boolean} [own]
 * @property {FunctionChange} [change]
 * @typedef {{name: string, brief: string, trend: string, grows: boolean, medianAge: number, levels: number[]}} GrowthSeries
 * @typedef {{duration: number, live: number[], resident: number[], series: GrowthSeries[]}} GrowthChart
 * @typedef {{name: string, unit: string, summary: string, health: string, findings: string[], remarks: string[],
 *            labelSubject: string, exact: boolean, counted: boolean, timed: boolean, growth: GrowthChart | null}} ProfileEvent
 * @typedef {{path: string, lines: [number, string][], branches: [number, string][], stale: boolean}} SourceFile
 * @typedef {{event: string, threads: boolean, processes: boolean, grouped: boolean, modules: boolean,
 *            lines: boolean, inverted: boolean, mine: boolean, sort: string}} Opening
 * @typedef {object} Names
 * @property {string} title
 * @property {Opening} opening
 * @property {ProfileFunction[]} functions
 * @property {string[]} modules
 * @property {ProfileEvent[]} events
 * @property {string[]} threads
 * @property {string[]} processes
 * @property {string[]} labels
 * @property {string[]} groups
 * @property {SourceFile[]} files
 * @property {{step: number, first: number, steps: number, thinned: boolean, clock: boolean}} timeline
 * @property {{title: string, remarks: string[], causesTitle: string, causes: string[], bounds: number[],
 *             counts: number[], estimated: number[]}} span
 * @property {boolean} comparison Whether this is the page of a diff.
 * @property {boolean} reversed Whether it is a diff whose stacks start from the running function.
 * @typedef {Names & ReturnType<typeof readTables>} Profile
 */

/** @param {string} base64 */
function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream('gzip')));
}

class ColumnReader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.position = 0;
  }

  varint() {
    let byte = this.bytes[this.position++];
    let value = byte & 0x7f;
    for (let factor = 0x80; byte >= 0x80; factor *= 0x80) {
      byte = this.bytes[this.position++];
      value += (byte & 0x7f) * factor;
    }
    return value;
  }

  /** @param {number} [offset] is added to each. With -1, "none" reads as -1. */
  indexes(offset = 0) {
    const column = new Int32Array(this.varint());
    for (let index = 0; index < column.length; index++) column[index] = this.varint() + offset;
    return column;
  }

  amounts() {
    const column = new Float64Array(this.varint());
    for (let index = 0; index < column.length; index++) column[index] = this.varint();
    return column;
  }
}

/**
 * A node's descendants are those after it and before its `end`.
 * @param {ColumnReader} read
 */
function readNodes(read) {
  const site = read.indexes(-1);
  const parent = read.indexes();
  const end = new Int32Array(site.length);
  for (let node = site.length - 1; node >= 0; node--) {
    parent[node] = node - parent[node];
    end[node] ||= node + 1;
    if (node > 0) end[parent[node]] ||= end[node];
  }
  return { site, parent, end };
}

/**
 * @template {Int32Array | Float64Array} Column
 * @param {Column} column
 */
function runningSums(column) {
  for (let index = 1; index < column.length; index++) column[index] += column[index - 1];
  return column;
}

/** @param {ColumnReader} read */
function readTables(read) {
  const sites = { fn: read.indexes(), file: read.indexes(-1), line: read.indexes(), inlined: read.indexes() };
  const nodes = readNodes(read);
  const rows = {
    node: runningSums(read.indexes()),
    event: read.indexes(),
    thread: read.indexes(),
    process: read.indexes(),
    label: read.indexes(),
    group: read.indexes(),
    bin: read.indexes(-1),
    scaledBy: read.indexes(-1),
    samples: read.amounts(),
    weight: read.amounts(),
  };
  const ticks = { step: runningSums(read.indexes()), row: read.indexes(), samples: read.amounts(), weight: read.amounts() };
  const waits = { start: runningSums(read.amounts()), length: read.amounts(), row: read.indexes() };
  const changes = { before: read.amounts(), after: read.amounts(), selfNoise: read.amounts(), noise: read.amounts() };
  const [resolution] = read.amounts();
  for (const column of Object.values(changes)) column.forEach((value, index) => (column[index] = value / resolution));
  return { sites, nodes, rows, ticks, waits, changes };
}

/**
 * Fills in the names that the file leaves out because they repeat another, and tells namesakes apart.
 * @param {Names} names
 */
function completeFunctions({ functions, modules }) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const fn of functions) {
    fn.shown ??= fn.name;
    fn.brief ??= fn.shown;
    fn.narrow ??= [fn.shown];
    fn.module = baseName(modules[fn.moduleIndex]);
    fn.identity = `${fn.module}\`${fn.name}`;
    counts.set(fn.identity, (counts.get(fn.identity) ?? 0) + 1);
  }
  const keys = new Set();
  for (const fn of functions) {
    if (counts.get(fn.identity) !== 1) fn.identity += fn.shown;
    while (keys.has((fn.key = hashOf(fn.identity).toString(36)))) fn.identity += '+';
    keys.add(fn.key);
  }
}

/**
 * @param {Document} page
 * @returns {Promise<Profile | null>} null if the page holds none, as that of `serve` while its target is not running.
 */
export async function loadProfile(page) {
  const [packedNames, packedNumbers] = ['names', 'numbers'].map((id) => page.getElementById(id)?.textContent ?? '');
  if (!packedNames) return null;
  const [names, numbers] = await Promise.all([unpack(packedNames).json(), unpack(packedNumbers).arrayBuffer()]);
  completeFunctions(names);
  return { ...names, ...readTables(new ColumnReader(new Uint8Array(numbers))) };
}

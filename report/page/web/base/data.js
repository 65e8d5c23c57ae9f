// Reads what write_page.cpp put into the page. page_data.h says what the fields mean.
import { byId } from './dom.js';

/**
 * @typedef {{before: number, after: number, noise: number}} Change
 * @typedef {{self: Change, total: Change, changed: boolean}} FunctionChange
 * @typedef {{name: string, module: string, named: boolean, marker?: boolean, brief?: string,
 *            change?: FunctionChange}} ProfileFunction
 * @typedef {{name: string, unit: string, summary: string, health: string, remarks: string[], labelSubject: string,
 *            exact: boolean, counted: boolean}} ProfileEvent
 * @typedef {{path: string, lines: [number, string][], stale: boolean}} SourceFile
 * @typedef {{event: string, threads: boolean, processes: boolean, grouped: boolean, modules: boolean,
 *            lines: boolean, inverted: boolean}} Opening
 * @typedef {object} Names
 * @property {string} title
 * @property {Opening} opening
 * @property {ProfileFunction[]} functions
 * @property {ProfileEvent[]} events
 * @property {{name: string, process: string}[]} threads
 * @property {string[]} labels
 * @property {string[]} groups
 * @property {SourceFile[]} files
 * @property {{step: number, start: number, steps: number, thinned: boolean}} timeline
 * @property {boolean} comparison Whether this is the page of a diff.
 * @typedef {Names & ReturnType<typeof readTables>} Profile
 */

/** @param {string} id */
function unpack(id) {
  const text = atob(byId(id, HTMLScriptElement).text);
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

  runningSums() {
    const column = this.indexes();
    for (let index = 1; index < column.length; index++) column[index] += column[index - 1];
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

/** @param {ColumnReader} read */
function readTables(read) {
  const sites = { fn: read.indexes(), file: read.indexes(-1), line: read.indexes(), inlined: read.indexes() };
  const nodes = readNodes(read);
  const rows = {
    node: read.runningSums(),
    event: read.indexes(),
    thread: read.indexes(),
    label: read.indexes(),
    group: read.indexes(),
    samples: read.amounts(),
    weight: read.amounts(),
  };
  const ticks = { step: read.runningSums(), row: read.indexes(), samples: read.amounts(), weight: read.amounts() };
  const changes = { before: read.amounts(), after: read.amounts(), selfNoise: read.amounts(), noise: read.amounts() };
  const [resolution] = read.amounts();
  for (const column of Object.values(changes)) column.forEach((value, index) => (column[index] = value / resolution));
  return { sites, nodes, rows, ticks, changes };
}

/** @returns {Promise<Profile>} */
export async function loadProfile() {
  const [names, numbers] = await Promise.all([unpack('names').json(), unpack('numbers').arrayBuffer()]);
  return { ...names, ...readTables(new ColumnReader(new Uint8Array(numbers))) };
}

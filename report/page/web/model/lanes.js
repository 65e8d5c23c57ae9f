// The timeline's figures: which threads get a lane, and how much each did when.
import { keysOf } from './costs.js';
import { sumOf } from './selection.js';

const MOST_LANES = 200;
const LEAST_BIN_WIDTH = 3;
/** With fewer, the bars would show where samples fall and not what the program did. */
const LEAST_SAMPLES_IN_BIN = 6;

export class Lanes {
  /** @param {import('./selection.js').Selection} selection whose thread and range do not count here */
  constructor(selection) {
    const { profile, eventIndex } = selection;
    const { rows, ticks, waits, threads } = profile;
    this.profile = profile;
    /** By row: what its entries in the timeline are multiplied by here. A count of blocks uses those of their bytes. */
    this.factors = new Float64Array(rows.node.length);
    const weights = new Float64Array(threads.length);
    let sampledWeight = 0;
    rows.weight.forEach((weight, row) => {
      if (rows.event[row] !== eventIndex || !selection.hasLabel(row)) return;
      const timed = rows.scaledBy[row] < 0 ? row : rows.scaledBy[row];
      if (rows.weight[timed] > 0) this.factors[timed] += weight / rows.weight[timed];
      weights[rows.thread[row]] += weight;
      if (rows.samples[row] > 0) sampledWeight += weight;
    });
    this.ticks = ticks.row.map((_, tick) => tick).filter((tick) => this.factors[ticks.row[tick]] > 0);
    this.waits = waits.row.map((_, wait) => wait).filter((wait) => this.factors[waits.row[wait]] > 0);

    const timedWeights = new Float64Array(threads.length);
    const add = (/** @type {number} */ row, /** @type {number} */ weight) => (timedWeights[rows.thread[row]] += weight * this.factors[row]);
    for (const tick of this.ticks) add(ticks.row[tick], ticks.weight[tick]);
    for (const wait of this.waits) add(waits.row[wait], waits.length[wait]);
    /** The share of the sampled weight that the timeline has. */
    this.coverage = sumOf(timedWeights) / sampledWeight;

    const timedThreads = keysOf(timedWeights).sort((a, b) => weights[b] - weights[a]);
    /** The thread of each lane, heaviest first. If there are several, the first lane is -1, that of all threads. */
    this.threads = [...(timedThreads.length > 1 ? [-1] : []), ...timedThreads.slice(0, MOST_LANES)];
    this.laneOfThread = new Int32Array(threads.length);
    this.threads.forEach((thread, lane) => thread >= 0 && (this.laneOfThread[thread] = lane));
  }

  /** @param {number} width in pixels */
  stepsInBin(width) {
    const { ticks, timeline } = this.profile;
    const busySteps = new Set(this.ticks.map((tick) => ticks.step[tick])).size;
    const samples = this.ticks.reduce((sum, tick) => sum + ticks.samples[tick], 0);
    const forSamples = Math.min((LEAST_SAMPLES_IN_BIN * busySteps) / samples || 0, timeline.steps / 50);
    return Math.ceil(Math.max((LEAST_BIN_WIDTH * timeline.steps) / width, forSamples));
  }

  /**
   * For each lane, the weight in each bin, and the part of it that the search matches.
   * @param {number} width in pixels
   * @param {import('./search.js').Search | null} search
   */
  bins(width, search) {
    const { ticks, waits, rows, timeline } = this.profile;
    const stepsInBin = this.stepsInBin(width);
    const count = Math.ceil(timeline.steps / stepsInBin);
    const lanes = this.threads.map(() => ({ all: new Float64Array(count), matched: new Float64Array(count) }));
    const add = (/** @type {number} */ row, /** @type {number} */ bin, /** @type {number} */ weight) => {
      const own = this.laneOfThread[rows.thread[row]];
      for (const { all, matched } of own > 0 ? [lanes[0], lanes[own]] : [lanes[0]]) {
        all[bin] += weight * this.factors[row];
        if (search?.rows[row]) matched[bin] += weight * this.factors[row];
      }
    };
    for (const tick of this.ticks) add(ticks.row[tick], Math.floor(ticks.step[tick] / stepsInBin), ticks.weight[tick]);
    const binTime = stepsInBin * timeline.step;
    for (const wait of this.waits) {
      const [start, end] = [waits.start[wait], waits.start[wait] + waits.length[wait]];
      for (let bin = Math.floor(start / binTime); bin < count && bin * binTime < end; bin++) {
        add(waits.row[wait], bin, Math.min(end, (bin + 1) * binTime) - Math.max(start, bin * binTime));
      }
    }
    return { lanes, binWidth: (width * stepsInBin) / timeline.steps };
  }
}

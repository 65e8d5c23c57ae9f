// The timeline's figures: which threads get a lane, and how much each did when.

/**
 * @typedef {import('./selection.js').Selection} Selection
 * @typedef {{title: string, thread: number, weight: number}} Lane `thread` is -1 in a lane of several.
 */

const MOST_LANES = 200;
const LEAST_BIN_WIDTH = 3;
/** With fewer, the bars would show where samples fall and not what the program did. */
const LEAST_SAMPLES_IN_BIN = 6;

export class Lanes {
  /** @param {Selection} selection whose thread and range do not count here */
  constructor(selection) {
    const { rows, ticks, threads } = selection.profile;
    this.selection = selection;
    const weights = new Float64Array(threads.length);
    let sampledWeight = 0;
    rows.weight.forEach((weight, row) => {
      if (!selection.measures(row)) return;
      weights[rows.thread[row]] += weight;
      if (rows.samples[row] > 0) sampledWeight += weight;
    });
    this.ticks = ticks.row.map((_, tick) => tick).filter((tick) => selection.measures(ticks.row[tick]));
    this.samples = this.ticks.reduce((sum, tick) => sum + ticks.samples[tick], 0);
    /** The share of the sampled weight that the timeline has. */
    this.coverage = this.ticks.reduce((sum, tick) => sum + ticks.weight[tick], 0) / sampledWeight;
    this.weight = weights.reduce((sum, weight) => sum + weight, 0);

    /** Every thread that has weight, heaviest first. */
    this.threads = threads
      .map(({ name }, thread) => ({ title: name, thread, weight: weights[thread] }))
      .filter(({ weight }) => weight > 0)
      .sort((a, b) => b.weight - a.weight);
    const timed = new Set(this.ticks.map((tick) => rows.thread[ticks.row[tick]]));
    /** If there are several, the first lane is that of all threads. */
    this.lanes = this.threads.filter(({ thread }) => timed.has(thread)).slice(0, MOST_LANES);
    if (timed.size > 1) this.lanes.unshift({ title: 'All threads', thread: -1, weight: this.weight });
    this.laneOfThread = new Int32Array(threads.length);
    this.lanes.forEach(({ thread }, lane) => thread >= 0 && (this.laneOfThread[thread] = lane));
  }

  /**
   * For each lane, the weight per step in each bin, and the part of it that the search matches.
   * @param {number} width in pixels
   * @param {import('./search.js').Search | null} search
   */
  bins(width, search) {
    const { ticks, rows, timeline } = this.selection.profile;
    const busySteps = new Set(this.ticks.map((tick) => ticks.step[tick])).size;
    const forSamples = Math.min((LEAST_SAMPLES_IN_BIN * busySteps) / this.samples, timeline.steps / 50);
    const stepsInBin = Math.ceil(Math.max((LEAST_BIN_WIDTH * timeline.steps) / width, forSamples));
    const count = Math.ceil(timeline.steps / stepsInBin);
    const lanes = this.lanes.map(() => ({ all: new Float64Array(count), matched: new Float64Array(count) }));
    for (const tick of this.ticks) {
      const row = ticks.row[tick];
      const bin = Math.floor(ticks.step[tick] / stepsInBin);
      const weight = ticks.weight[tick] / stepsInBin;
      const own = this.laneOfThread[rows.thread[row]];
      for (const { all, matched } of own > 0 ? [lanes[0], lanes[own]] : [lanes[0]]) {
        all[bin] += weight;
        if (search?.reach[row]) matched[bin] += weight;
      }
    }
    return { lanes, binWidth: (width * stepsInBin) / timeline.steps };
  }
}

// The part of the profile that the view picks: one event, and perhaps one thread, one label and a range of time.
import { formatAmount, formatPlural } from '../base/format.js';

/**
 * @typedef {import('../base/data.js').Profile} Profile
 * @typedef {import('./view.js').View} View
 * @typedef {{first: number, end: number}} Steps A range of the timeline's steps, without `end`.
 */

/**
 * @param {Profile} profile
 * @param {string} range as in the view
 * @returns {Steps | null}
 */
function stepsOf({ timeline }, range) {
  const [first, end] = range.split('-').map((seconds) => {
    const step = Math.round((Number(seconds) * 1e9 - timeline.start) / timeline.step);
    return Math.max(0, Math.min(step, timeline.steps));
  });
  return first < end ? { first, end } : null;
}

/**
 * @param {Profile} profile
 * @param {Steps} steps
 */
export function rangeOf({ timeline }, { first, end }) {
  return [first, end].map((step) => (timeline.start + step * timeline.step) / 1e9).join('-');
}

/** @param {Float64Array} values */
function sumOf(values) {
  let sum = 0;
  for (let index = 0; index < values.length; index++) sum += values[index];
  return sum;
}

export class Selection {
  /**
   * What the view names and the profile lacks is ignored.
   * @param {Profile} profile
   * @param {View} view
   */
  constructor(profile, view) {
    const { rows, ticks, changes } = profile;
    const eventNamed = (/** @type {string} */ name) => profile.events.findIndex((event) => event.name === name);
    this.profile = profile;
    this.eventIndex = eventNamed(view.event) < 0 ? eventNamed(profile.opening.event) : eventNamed(view.event);
    this.event = profile.events[this.eventIndex];
    this.thread = profile.threads.findIndex((thread) => thread.name === view.thread);
    this.label = view.label ? profile.labels.indexOf(view.label) : -1;
    const hasTicks = view.range && ticks.row.some((row) => rows.event[row] === this.eventIndex);
    this.steps = hasTicks ? stepsOf(profile, view.range) : null;

    /** By row; 0 for those left out. */
    this.weights = new Float64Array(rows.node.length);
    this.samples = new Float64Array(rows.node.length);
    if (profile.comparison) {
      const after = view.widths === 'after' ? 1 : view.widths === 'before' ? 0 : 0.5;
      this.weights = changes.after.map((weight, row) => after * weight + (1 - after) * changes.before[row]);
    } else if (this.steps) {
      const { first, end } = this.steps;
      for (let tick = 0; tick < ticks.row.length && ticks.step[tick] < end; tick++) {
        if (ticks.step[tick] >= first) this.add(ticks.row[tick], ticks.samples[tick], ticks.weight[tick]);
      }
    } else {
      for (let row = 0; row < rows.node.length; row++) this.add(row, rows.samples[row], rows.weight[row]);
    }
    this.weight = sumOf(this.weights);
    this.sampleCount = sumOf(this.samples);
    this.sampledWeight = sumOf(this.weights.map((weight, row) => (this.samples[row] > 0 ? weight : 0)));
  }

  /**
   * Whether the row is of the chosen event and label.
   * @param {number} row
   */
  measures(row) {
    const { rows } = this.profile;
    return rows.event[row] === this.eventIndex && (this.label < 0 || rows.label[row] === this.label);
  }

  /**
   * @param {number} row
   * @param {number} samples
   * @param {number} weight
   */
  add(row, samples, weight) {
    if (!this.measures(row) || (this.thread >= 0 && this.profile.rows.thread[row] !== this.thread)) return;
    this.samples[row] += samples;
    this.weights[row] += weight;
  }

  /** @param {number} weight */
  share(weight) {
    return this.weight > 0 ? weight / this.weight : 0;
  }

  /** @param {number} weight */
  amount(weight) {
    return formatAmount(weight, this.event.unit);
  }

  /**
   * The amount, and the number of samples if that says more.
   * @param {{weight: number, samples: number}} cost
   */
  describe({ weight, samples }) {
    const counted = formatPlural(samples, 'sample');
    if (!this.event.counted) return this.amount(weight);
    return weight === samples ? counted : `${this.amount(weight)} · ${counted}`;
  }

  /**
   * Half the width of the 95% interval of a sampled weight's share, as in Health::sampling_error.
   * @param {number} weight
   */
  samplingError(weight) {
    const z = 1.96;
    const paddedSamples = this.sampleCount + z * z;
    const padded = (Math.min(weight / this.sampledWeight, 1) * this.sampleCount + (z * z) / 2) / paddedSamples;
    return z * Math.sqrt((padded * (1 - padded)) / paddedSamples) * this.share(this.sampledWeight);
  }
}

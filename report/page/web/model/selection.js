// The part of the profile that the view picks: one event, and perhaps one thread, one label, a range of time, and the
// calls of a span that took a certain time.
import { formatAmount, formatPlural } from '../base/format.js';
import { costsInRange, stepsOf } from './time_range.js';

/**
 * @typedef {import('../base/data.js').Profile} Profile
 * @typedef {import('./view.js').View} View
 */

/** @param {Float64Array} values */
export function sumOf(values) {
  let sum = 0;
  for (let index = 0; index < values.length; index++) sum += values[index];
  return sum;
}

/**
 * By row: the node at which its stack ends under `--mine`. The rules are those of reshape.cpp: that is its innermost own
 * frame, or else the last node, `[no own code]`. A stack of markers alone stays.
 * @param {Profile} profile
 */
export function ownLeaves({ nodes, sites, rows, functions }) {
  const last = nodes.site.length - 1;
  const innermost = new Int32Array(last + 1);
  for (let node = 1; node < last; node++) {
    const { own, marker } = functions[sites.fn[nodes.site[node]]];
    innermost[node] = own ? node : innermost[nodes.parent[node]] || (marker ? 0 : last);
  }
  return rows.node.map((node) => innermost[node] || node);
}

/**
 * The bins of the span's histogram that lie within the times, without `end`; null if the view names no times.
 * @param {Profile} profile
 * @param {string} took as in the view
 */
function binsOf({ span }, took) {
  const [from, to] = took.split('-').map(Number);
  if (!(from < to) || span.counts.length === 0) return null;
  const countBelow = (/** @type {number} */ time) => span.bounds.filter((bound) => bound < time).length;
  return { from, to, first: countBelow(from), end: countBelow(to + 1) - 1 };
}

export class Selection {
  /**
   * What the view names and the profile lacks is ignored.
   * @param {Profile} profile
   * @param {View} view
   * @param {Int32Array} leaves by row: the node at which its stack ends
   * @param {number} [shareOfAfter] of a diff: 0 weighs rows by the first run, and 1 by the second
   */
  constructor(profile, view, leaves, shareOfAfter = 0.5) {
    const { rows, changes } = profile;
    const eventNamed = (/** @type {string} */ name) => profile.events.findIndex((event) => event.name === name);
    this.profile = profile;
    this.leaves = leaves;
    this.eventIndex = eventNamed(view.event) < 0 ? eventNamed(profile.opening.event) : eventNamed(view.event);
    this.event = profile.events[this.eventIndex];
    this.thread = profile.threads.indexOf(view.thread);
    this.label = view.label ? profile.labels.indexOf(view.label) : -1;
    /** The range, which an event without times keeps for the next event but does not apply. */
    this.steps = stepsOf(profile, view.range);
    this.bins = binsOf(profile, view.took);

    /** By row, for every event, thread and label. */
    this.inRange = { weights: rows.weight, samples: rows.samples };
    if (profile.comparison) {
      this.inRange.weights = changes.after.map((after, row) => shareOfAfter * after + (1 - shareOfAfter) * changes.before[row]);
    } else if (this.steps && this.event.timed) {
      this.inRange = costsInRange(profile, this.steps);
    }

    /** By row; 0 for those left out. */
    this.weights = new Float64Array(rows.node.length);
    this.samples = new Float64Array(rows.node.length);
    this.sampledWeight = 0;
    for (let row = 0; row < rows.node.length; row++) {
      if (rows.event[row] !== this.eventIndex || !this.hasLabel(row) || !this.hasThread(row)) continue;
      this.weights[row] = this.inRange.weights[row];
      this.samples[row] = this.inRange.samples[row];
      if (this.samples[row] > 0) this.sampledWeight += this.weights[row];
    }
    this.weight = sumOf(this.weights);
    this.sampleCount = sumOf(this.samples);
  }

  /**
   * Whether it has the label, and is in calls of the length, that the view picks.
   * @param {number} row
   */
  hasLabel(row) {
    return (this.label < 0 || this.profile.rows.label[row] === this.label) && this.hasBin(row);
  }

  /** @param {number} row */
  hasBin(row) {
    const bin = this.profile.rows.bin[row];
    return !this.bins || (bin >= this.bins.first && bin < this.bins.end);
  }

  /** @param {number} row */
  hasThread(row) {
    return this.thread < 0 || this.profile.rows.thread[row] === this.thread;
  }

  /**
   * The share of each thread, or of each label, in what the rest of the view picks.
   * @param {'thread' | 'label'} field
   */
  sharesBy(field) {
    const { rows, threads, labels } = this.profile;
    const weights = new Float64Array((field === 'thread' ? threads : labels).length);
    rows[field].forEach((key, row) => {
      const isPicked = field === 'thread' ? this.hasLabel(row) : this.hasThread(row) && this.hasBin(row);
      if (isPicked && rows.event[row] === this.eventIndex) weights[key] += this.inRange.weights[row];
    });
    const whole = sumOf(weights);
    return weights.map((weight) => weight / whole || 0);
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

// What each row got in a range of time. The rules are those of `--from` and `--to`, in time_range.cpp.

/**
 * @typedef {import('../base/data.js').Profile} Profile
 * @typedef {{first: number, end: number}} Steps A range of the timeline's steps, without `end`. On a live page it may
 *   reach back before step 0.
 * @typedef {{weights: Float64Array, samples: Float64Array}} RowCosts
 */

/**
 * Seconds from the start of the run, or on a live page from the Unix epoch.
 * @param {Profile} profile
 * @param {number} step
 */
export function timeOfStep({ timeline }, step) {
  return Number((((timeline.first + step) * timeline.step) / 1e9).toFixed(6));
}

/**
 * @param {Profile} profile
 * @param {string} range as in the view
 * @returns {Steps | null} null if the range is none, or holds the whole run.
 */
export function stepsOf({ timeline }, range) {
  const [first, end] = range.split('-').map((seconds) => Math.round((Number(seconds) * 1e9) / timeline.step) - timeline.first);
  const isWhole = first <= 0 && end >= timeline.steps;
  return timeline.steps > 0 && first < end && Number.isFinite(end) && !isWhole ? { first, end } : null;
}

/**
 * @param {Profile} profile
 * @param {Steps} steps
 */
export function rangeOf(profile, { first, end }) {
  return `${timeOfStep(profile, first)}-${timeOfStep(profile, end)}`;
}

/**
 * @param {Profile} profile
 * @param {Steps} steps
 * @returns {RowCosts}
 */
export function costsInRange({ rows, ticks, waits, timeline }, { first, end }) {
  const weights = new Float64Array(rows.node.length);
  const samples = new Float64Array(rows.node.length);
  for (let tick = 0; tick < ticks.row.length && ticks.step[tick] < end; tick++) {
    if (ticks.step[tick] < first) continue;
    weights[ticks.row[tick]] += ticks.weight[tick];
    samples[ticks.row[tick]] += ticks.samples[tick];
  }
  const [from, to] = [first * timeline.step, end < timeline.steps ? end * timeline.step : Infinity];
  waits.row.forEach((row, wait) => {
    const part = Math.min(waits.start[wait] + waits.length[wait], to) - Math.max(waits.start[wait], from);
    if (part <= 0) return;
    weights[row] += part;
    samples[row]++;
  });
  rows.scaledBy.forEach((other, row) => {
    if (other < 0) return;
    const kept = Math.min(weights[other] / rows.weight[other] || 0, 1);
    samples[row] = Math.max(samples[row], Math.ceil(rows.samples[row] * kept));
    if (other !== row) weights[row] = Math.ceil(rows.weight[row] * kept);
  });
  return { weights, samples };
}

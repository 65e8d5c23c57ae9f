// The words for a change between two profiles.
import { element } from './dom.js';
import { formatAmount, formatDifference, formatGrowth } from './format.js';

/** @typedef {import('./data.js').Change} Change */

/**
 * 1 for more, -1 for less, and 0 for a change that sampling alone explains.
 * @param {Change} change
 */
export function directionOf({ before, after, noise }) {
  return Math.abs(after - before) > noise ? Math.sign(after - before) : 0;
}

/** @param {Change} change */
export function classOfChange(change) {
  return ['less', 'muted', 'more'][directionOf(change) + 1];
}

/**
 * @param {Change} change
 * @param {string} unit
 */
export function describeChange(change, unit) {
  const { before, after, noise } = change;
  const verdict = directionOf(change) || before === after ? '' : `, within noise of ±${formatAmount(noise, unit)}`;
  const difference = `${formatDifference(after - before, unit)} (${formatGrowth(before, after)})${verdict}`;
  const amounts = `${formatAmount(before, unit)} → ${formatAmount(after, unit)}  `;
  return element('span', '', amounts, element('span', classOfChange(change), difference));
}

// Numbers as the text reports write them.

/** @type {Map<string, [number, string[]]>} */
const SCALES = new Map([
  ['nanoseconds', [1000, ['ns', 'us', 'ms', 's']]],
  ['bytes', [1024, ['B', 'KiB', 'MiB', 'GiB']]],
]);

/** @param {number} count */
export function formatCount(count) {
  if (count < 100 && !Number.isInteger(count)) return String(Number(count.toPrecision(3)));
  return count.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ',');
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatPlural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * @param {number} amount
 * @param {string} unit
 */
export function formatAmount(amount, unit) {
  if (unit === 'millionths') return formatCount(amount / 1e6);
  const scale = SCALES.get(unit);
  if (!scale) return formatCount(amount);
  const [step, names] = scale;
  let index = 0;
  for (; amount >= 999.5 && index + 1 < names.length; index++) amount /= step;
  return `${amount.toFixed(index === 0 || amount >= 99.95 ? 0 : amount < 9.995 ? 2 : 1)} ${names[index]}`;
}

/**
 * Only all is 100.0%, and only nothing is 0.0%.
 * @param {number} share
 */
export function formatShare(share) {
  if (share > 0 && share < 0.0005) return '<0.1%';
  return share > 0.999 && share < 1 ? '99.9%' : `${(100 * share).toFixed(1)}%`;
}

/**
 * @param {number} difference
 * @param {string} unit
 */
export function formatDifference(difference, unit) {
  return (difference < 0 ? '-' : difference > 0 ? '+' : '') + formatAmount(Math.abs(difference), unit);
}

/**
 * @param {number} before
 * @param {number} after
 */
export function formatGrowth(before, after) {
  if (before === after) return '0.0%';
  if (before === 0 || after === 0) return before === 0 ? 'new' : 'gone';
  return `${after > before ? '+' : ''}${((100 * (after - before)) / before).toFixed(1)}%`;
}

/**
 * @param {number} nanoseconds
 * @param {number} precision in nanoseconds
 */
export function formatSeconds(nanoseconds, precision) {
  return `${(nanoseconds / 1e9).toFixed(Math.max(0, 9 - Math.floor(Math.log10(precision) + 1e-9)))} s`;
}

/**
 * FNV-1a. It picks shades, and names frames in the URL so that a link holds for a newer profile of the program.
 * @param {string} text
 */
export function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}

// Numbers as the text reports write them.

/** @type {Map<string, [number, string[]]>} */
const SCALES = new Map([
  ['nanoseconds', [1000, ['ns', 'us', 'ms', 's']]],
  ['bytes', [1024, ['B', 'KiB', 'MiB', 'GiB']]],
]);

/**
 * As printf rounds: a value that lies exactly half-way goes to the even digit, where toFixed would go up.
 * @param {number} value
 * @param {number} decimals
 */
export function formatFixed(value, decimals) {
  const isHalfWay = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  return (isHalfWay ? (2 * Math.round((value * 10 ** decimals) / 2)) / 10 ** decimals : value).toFixed(decimals);
}

/**
 * @param {number} count
 * @param {number} [decimals] at most
 */
export function formatCount(count, decimals = count < 100 ? 3 : 0) {
  const [whole, fraction = ''] = (Math.round(count * 10 ** decimals) / 10 ** decimals).toFixed(decimals).split('.');
  return whole.replace(/\B(?=(\d{3})+$)/g, ',') + `.${fraction}`.replace(/\.?0*$/, '');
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
  if (unit === 'millionths') return formatCount(amount / 1e6, amount < 1000 ? 6 : 3);
  const scale = SCALES.get(unit);
  if (!scale) return formatCount(amount);
  const [step, names] = scale;
  let index = 0;
  for (; amount >= 999.5 && index + 1 < names.length; index++) amount /= step;
  return `${formatFixed(amount, index === 0 || amount >= 99.95 ? 0 : amount < 9.995 ? 2 : 1)} ${names[index]}`;
}

/**
 * Only all is 100.0%, and only nothing is 0.0%.
 * @param {number} share
 */
export function formatShare(share) {
  if (share > 0 && share < 0.0005) return '<0.1%';
  return share > 0.999 && share < 1 ? '99.9%' : `${formatFixed(100 * share, 1)}%`;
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
  return `${after > before ? '+' : ''}${formatFixed((100 * (after - before)) / before, 1)}%`;
}

/**
 * `12.50 s`, or by the clock `14:03:20.50`.
 * @param {number} seconds
 * @param {number} precision in seconds
 * @param {boolean} clock whether the seconds count from the Unix epoch
 */
export function formatTime(seconds, precision, clock) {
  const text = seconds.toFixed(Math.max(0, -Math.floor(Math.log10(precision) + 1e-9)));
  return clock ? text.replace(/^\d+/, (whole) => new Date(1000 * Number(whole)).toTimeString().slice(0, 8)) : `${text} s`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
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

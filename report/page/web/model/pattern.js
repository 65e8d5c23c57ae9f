// Reads a regular expression in RE2's syntax, which is that of `--focus`, into a JavaScript one.

/** @type {Record<string, string>} */
const NAMED_CLASSES = {
  alnum: '0-9A-Za-z',
  alpha: 'A-Za-z',
  ascii: '\\0-\\x7f',
  blank: '\\t ',
  cntrl: '\\0-\\x1f\\x7f',
  digit: '0-9',
  graph: '!-~',
  lower: 'a-z',
  print: ' -~',
  punct: '!-/:-@\\[-`{-~',
  space: '\\s',
  upper: 'A-Z',
  word: '\\w',
  xdigit: '0-9A-Fa-f',
};

const PATTERN_TOKEN = /\\Q.*?(?:\\E|$)|\\[pPx]\{.*?\}|\\[pP].|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?(?:<?[=!]|P(?=<))|\{\d+(?:,\d*)?\}|[{}\]]/gu;
const CLASS_TOKEN = /\[:\w+:\]|\\[pPx]\{.*?\}|\\[pP].|\\[dsw]-|\\.|[[\]]/giu;

/** @param {string} text */
export function escapePattern(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** @param {string} token a backslash and what belongs to it */
function translateEscape(token) {
  const [letter, rest] = [token[1], token.slice(2)];
  const argument = rest.replace(/[{}]/g, '');
  if (letter === 'Q') return escapePattern(rest.replace(/\\E$/, ''));
  if (letter === 'A' || letter === 'z') return letter === 'A' ? '^' : '$';
  if (letter === 'x' && rest) return `\\u${rest}`;
  if (letter === 'p' || letter === 'P') return `\\${letter}{${argument.length > 2 && argument !== 'Any' ? 'Script=' : ''}${argument}}`;
  if (/[1-9k]/.test(letter)) throw new SyntaxError('back-references are not supported');
  if (rest === '-') return `\\${letter}\\-`;
  return /[a-z\d]/i.test(letter) ? token : `\\u{${token.codePointAt(1)?.toString(16)}}`;
}

/** @param {string} token inside square brackets */
function translateInClass(token) {
  if (token.startsWith('\\')) return translateEscape(token);
  if (token.length === 1) return `\\${token}`;
  const name = token.slice(2, -2);
  if (!Object.hasOwn(NAMED_CLASSES, name)) throw new SyntaxError(`there is no class ${token}`);
  return NAMED_CLASSES[name];
}

/** @param {string} token */
function translateToken(token) {
  if (token.length === 1) return `\\${token}`;
  if (token.startsWith('\\')) return translateEscape(token);
  if (token.startsWith('{')) return token;
  if (token === '(?P') return '(?';
  if (token.startsWith('(')) throw new SyntaxError('look-ahead and look-behind are not supported');
  if (/^\[\^?\]$/.test(token)) throw new SyntaxError('missing ]');
  return `[${token.slice(1, -1).replace(CLASS_TOKEN, translateInClass)}]`;
}

/**
 * @param {string} expression
 * @returns {RegExp | string} or what is wrong with it
 */
export function compilePattern(expression) {
  const ignoresCase = expression.startsWith('(?i)');
  try {
    return new RegExp(expression.slice(ignoresCase ? 4 : 0).replace(PATTERN_TOKEN, translateToken), ignoresCase ? 'iu' : 'u');
  } catch (error) {
    // Browsers put the translated pattern before the cause.
    return /** @type {Error} */ (error).message.replace(/^.*: /s, '').toLowerCase();
  }
}

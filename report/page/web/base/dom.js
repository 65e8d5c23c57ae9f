// Small helpers over the document. Text only ever enters it as text nodes.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {() => void} onClick
 * @param {...(Node | string)} children
 */
export function button(className, onClick, ...children) {
  const made = element('button', className, ...children);
  made.addEventListener('click', onClick);
  return made;
}

/** @typedef {[string, string | Node]} Fact */

/** @param {Fact[]} facts */
export function factList(facts) {
  return element('dl', '', ...facts.flatMap(([name, value]) => [element('dt', '', name), element('dd', '', value)]));
}

/**
 * Gives `target` a bar behind its text.
 * @template {HTMLElement} T
 * @param {T} target
 * @param {number} share
 */
export function withBar(target, share) {
  target.classList.add('bar');
  target.style.setProperty('--share', `${100 * share}%`);
  return target;
}

/**
 * Clears the canvas and sizes it in CSS pixels, which are also the unit of the context.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

/** @param {string} name of a custom property in page.css */
export function cssValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

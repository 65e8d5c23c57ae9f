// Working a value out again only when what it depends on has changed.

/** Remembers a list of inputs. */
export class Inputs {
  /** @type {unknown[] | null} */
  last = null;

  /** @param {...unknown} inputs */
  changed(...inputs) {
    const { last } = this;
    this.last = inputs;
    return !last || inputs.some((input, index) => input !== last[index]);
  }
}

/**
 * @template T
 * @param {() => unknown[]} inputsOf
 * @param {() => T} compute
 * @returns {() => T}
 */
export function derived(inputsOf, compute) {
  const inputs = new Inputs();
  /** @type {T} */
  let value;
  return () => (inputs.changed(...inputsOf()) ? (value = compute()) : value);
}

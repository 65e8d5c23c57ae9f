// What the reader has chosen to see. It lives in the URL's fragment, and refers to things by name, not by position.

/** @param {import('../base/data.js').Opening} opening */
function defaultView(opening) {
  return {
    ...opening,
    tab: 'flame',
    thread: '',
    label: '',
    /** `FROM-TO`, in seconds from the start of the run; on a live page, from the Unix epoch. */
    range: '',
    /** `FROM-TO`, in nanoseconds: only the samples in the span's calls that took so long. */
    took: '',
    /** The keys of the frames from the root down, joined by dots. */
    zoom: '',
    search: '',
    /** The key of a function. */
    selected: '',
    details: false,
    /** The name of a column; after `-` for the opposite of its usual order. */
    sort: opening.sort,
    /** Of a diff: whose costs the widths are. */
    widths: 'both',
    theme: '',
  };
}

/** @typedef {ReturnType<typeof defaultView>} View */

export class ViewStore {
  /**
   * @param {import('../base/data.js').Opening} opening
   * @param {() => void} onChange
   */
  constructor(opening, onChange) {
    this.defaults = defaultView(opening);
    this.onChange = onChange;
    this.view = this.fromUrl();
    this.pendingSave = 0;
    /** The field that the latest step of the history is an unfinished edit of. */
    this.edited = '';
    // This comes as the URL changes, and `hashchange` only later. A save in between would overwrite the earlier step.
    addEventListener('popstate', () => {
      clearTimeout(this.pendingSave);
      this.pendingSave = 0;
    });
    addEventListener('hashchange', () => {
      clearTimeout(this.pendingSave);
      this.edited = '';
      this.view = this.fromUrl();
      onChange();
    });
  }

  /** @returns {View} */
  fromUrl() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(this.defaults).map(([name, usual]) => {
      const text = fields.get(name);
      return [name, text === null ? usual : typeof usual === 'boolean' ? text === '1' : text];
    });
    return Object.fromEntries(entries);
  }

  toUrl() {
    const fields = new URLSearchParams();
    for (const [name, value] of Object.entries(this.view)) {
      if (value === this.defaults[/** @type {keyof View} */ (name)]) continue;
      fields.set(name, typeof value === 'boolean' ? String(Number(value)) : value);
    }
    const url = new URL(location.href);
    url.hash = fields.toString();
    return url.href;
  }

  /**
   * A step that the browser's Back undoes.
   * @param {Partial<View>} changes
   */
  go(changes) {
    this.save();
    this.edited = '';
    this.view = { ...this.view, ...changes };
    if (this.toUrl() !== location.href) history.pushState(null, '', this.toUrl());
    this.onChange();
  }

  /**
   * A series of changes to one field, as in typing a search, is one step.
   * @param {'search' | 'range' | 'took'} field
   * @param {string} value
   */
  edit(field, value) {
    if (this.edited === field) return this.adjust({ [field]: value });
    this.go({ [field]: value });
    this.edited = field;
  }

  finishEdit() {
    this.save();
    this.edited = '';
  }

  /**
   * A small change that is no step of its own. Browsers limit how often a page may write its URL, so that waits.
   * @param {Partial<View>} changes
   */
  adjust(changes) {
    this.view = { ...this.view, ...changes };
    clearTimeout(this.pendingSave);
    this.pendingSave = setTimeout(() => this.save(), 150);
    this.onChange();
  }

  save() {
    if (!this.pendingSave) return;
    clearTimeout(this.pendingSave);
    this.pendingSave = 0;
    history.replaceState(null, '', this.toUrl());
  }
}

// The page works its figures out in the browser. Here it is asked the same seeded questions as the command line.
import assert from 'node:assert/strict';
import { recording, stacktap, written } from '../browser.js';
import { scenario } from '../tab.js';

const COMBINATIONS = 200;
const EVENTS = ['cpu', 'wall', 'lock', 'alloc', 'alloc:objects', 'alloc:live'];
const PATTERNS = [
  ...['parse', 'PARSE', '(?i)PARSE', '^(main|malloc)$', 'Reader::fill', 'std::sort<...>', 'operator()', '[unsampled]'],
  ...['libc', '^app$', '/lib/', 'util\\.c$', 'src/net', 'parse.c:12', 'sort.h:1$', 'libc.so.6`m', 'helper (util.c:1)'],
  ...['app`main main.c:2', 'hash:52', 'helper (util.c:1) util.c:2', 'void std::sort<int*>(int*, int*)'],
  ...['worker', 'tid=', '{lambda', '[[:upper:]]\\w+::', '\\Qso+0x\\E', '\\Amain\\z', '^\\pL+$', '[]<]', '(?P<n>un)\\_?'],
];
const SWITCHES = { threads: '-t', processes: '--processes', lines: '--lines', modules: '--modules', inverted: '--reverse', mine: '--mine' };
const UNITS = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

const file = recording('mixed');
const answers = new Map();

/** Each answer is kept for the next browser. */
function answer(output, args) {
  const key = JSON.stringify([output, args]);
  if (!answers.has(key)) answers.set(key, stacktap('report', '-o', output, ...args, file));
  return output === 'json' ? JSON.parse(answers.get(key)) : answers.get(key);
}

const threadName = ({ name, tid }) => `${name} tid=${tid}`;
const labelsIn = (report) => report.locks ?? report.states ?? [];

function labelName({ lock, lock_kind: kind, state, syscall }) {
  if (lock) return `${lock} (${kind})`;
  return syscall ? `${state} in ${syscall}` : state.replace('runnable', 'waiting for a CPU');
}

/** One view, as the page's URL says it and as options do. */
function* questions() {
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff;
  const pick = (items) => items[Math.floor(random() * items.length)];
  for (let count = 0; count < COMBINATIONS; count++) {
    const view = { event: pick(EVENTS) };
    const options = { event: ['-e', view.event], range: [], thread: [], label: [], shape: [] };
    const whole = answer('json', options.event);
    if (random() < 0.75) {
      const from = random() < 0.15 ? 0 : Math.floor(random() * 1900);
      const to = random() < 0.15 ? 2000 : Math.min(from + 1 + Math.floor(random() ** 2 * 1500), 2000);
      view.range = `${from / 1000}-${to / 1000}`;
      // What was not freed has no times. The command line refuses a range, and the page says that it does not apply.
      if (view.event !== 'alloc:live') options.range = ['--from', `${from}ms`, '--to', `${to}ms`];
    }
    if (random() < 0.35) {
      const thread = pick(whole.threads);
      view.thread = threadName(thread);
      options.thread = ['--thread', String(thread.tid)];
    }
    if (random() < 0.4 && labelsIn(whole).length > 0) {
      const label = pick(labelsIn(whole));
      view.label = labelName(label);
      options.label = ['lock', 'state', 'syscall'].flatMap((key) => ['--label', `${key}=${label[key] ?? ''}`]);
    }
    if (random() < 0.7) view.search = pick(PATTERNS);
    for (const [name, option] of Object.entries({ ...SWITCHES, grouped: '--group=route' })) {
      view[name] = Number(random() < 0.3);
      if (view[name]) options.shape.push(option);
    }
    yield { view, options, across: random() };
  }
}

/** Runs in the page: goes to each view, and reads the screen. */
async function readViews(views) {
  const cellsOf = (selector) => [...document.querySelectorAll(selector)].map((row) => [...row.children]);
  const go = (fields) => {
    history.replaceState(null, '', `#${new URLSearchParams(fields)}`);
    dispatchEvent(new HashChangeEvent('hashchange'));
  };
  const byId = (id) => document.getElementById(id);
  return views.map(({ view, across }) => {
    go({ ...view, search: '', tab: 'functions' });
    const functions = cellsOf('#functions tbody tr').map(([self, , total, name, module]) => ({
      self: [...self.childNodes].map((node) => node.textContent),
      total: [...total.childNodes].map((node) => node.textContent),
      name: name.title,
      module: module.textContent,
    }));
    go(view);
    const { left, top, width } = byId('flame-extent').getBoundingClientRect();
    const path = [];
    for (let level = 0; byId('nothing').hidden; level++) {
      byId('flame-canvas').dispatchEvent(new PointerEvent('pointermove', { clientX: left + across * width, clientY: top + 20 * level + 10 }));
      const [lead, name, origin, facts] = byId('tooltip').children;
      if (byId('tooltip').hidden || lead.textContent) break;
      path.push({ name: name.textContent, origin: origin.textContent, total: facts.children[1].textContent.split(' · ') });
    }
    const optionsOf = (id) => [...byId(id).options].slice(1).map(({ value, text }) => [value, text.match(/\(([^(]*)\)$/)[1]]);
    const lanes = byId('timeline').hidden ? [] : cellsOf('.lane').slice(1).map((cells) => cells.map((cell) => cell.textContent));
    const threads = [...optionsOf('menu-thread'), ...lanes];
    return { functions, path, threads, labels: optionsOf('menu-label'), matched: byId('matched').textContent, scope: byId('scope').textContent };
  });
}

/** Whether `text`, such as `12.5%`, `1.20 ms` or `1,024 samples`, is `value` as far as its digits go. */
function shows(text, value) {
  if (text === '–' || text === '0.0%') return value === 0;
  if (text === '<0.1%') return value > 0 && value < 0.0005;
  const [, digits, decimals = '', unit] = text.match(/^([\d,]+(?:\.(\d+))?) ?(.*)$/);
  const scale = unit === '%' ? 0.01 : (UNITS[unit] ?? 1);
  const slack = text === '99.9%' ? 1 : 0.500001;
  return Math.abs(Number(digits.replaceAll(',', '')) - value / scale) <= slack / 10 ** decimals.length;
}

function assertShows(text, value, what) {
  assert.ok(shows(text, value), `${what}: the page says ${text}, and the command line ${value}`);
}

function assertCost([share, amount], weight, whole, what) {
  assertShows(share, weight / whole, what);
  if (weight > 0) assertShows(amount, weight, what);
}

function compareFunctions(rows, report) {
  const order = (a, b) => a.name.localeCompare(b.name) || a.module.localeCompare(b.module);
  const expected = report.functions.map((fn) => ({ ...fn, name: fn.full_name ?? fn.name })).sort(order);
  rows.sort(order);
  assert.deepEqual(rows.map(({ name }) => name), expected.map(({ name }) => name));
  rows.forEach(({ name, self, total }, index) => {
    assertCost(self, expected[index].self, report.total, `self of ${name}`);
    assertCost(total, expected[index].total, report.total, `total of ${name}`);
  });
}

/** The frames under one point of the graph's width, from the top down, must each have the weight of their stacks. */
function comparePath(path, collapsed, whole) {
  let stacks = [...collapsed.matchAll(/^(.*) (\d+)$/gm)].map(([, frames, weight]) => ({
    frames: frames.replaceAll(' [inlined]', '').split(';'),
    weight: Number(weight),
  }));
  path.slice(1).forEach(({ name, origin, total }, level) => {
    const labels = new Set(stacks.map(({ frames }) => frames[level] ?? ''));
    const isNamed = (label) => {
      const [, bare, place = ''] = label.match(/^(?:.*`)?(.*?)(?: \(\S+:\d+\))?(?: (\S+:\d+))?$/);
      return bare === name && origin.includes(place);
    };
    // Namesakes differ only in weight here.
    const candidates = [...labels].filter(isNamed).map((label) => stacks.filter(({ frames }) => frames[level] === label));
    const weightOf = (chosen) => chosen.reduce((sum, { weight }) => sum + weight, 0);
    stacks = candidates.find((chosen) => shows(total[1], weightOf(chosen)));
    assert.ok(stacks, `frame ${name}: the page says ${total}, and the command line ${candidates.map(weightOf)}`);
    assertCost(total, weightOf(stacks), whole, `frame ${name}`);
  });
}

function compareShares(shown, rows, nameOf, whole) {
  for (const [name, share] of shown) {
    const weight = rows.filter((row) => nameOf(row) === name).reduce((sum, { total }) => sum + total, 0);
    assertShows(share, weight / whole || 0, `share of ${name}`);
  }
}

function compare(seen, { view, options: { event, range, thread, label, shape } }) {
  const scope = [...event, ...range, ...(view.mine ? ['--mine'] : [])];
  const picked = [...scope, ...thread, ...label];
  const report = answer('json', picked);
  compareFunctions(seen.functions, report);
  assert.equal(seen.path.length > 0, report.total > 0);
  if (report.total > 0) {
    assertCost(seen.path[0].total, report.total, report.total, 'total');
    assertShows(seen.path[0].total.at(-1), report.samples, 'samples');
    comparePath(seen.path, answer('collapsed', [...event, ...range, ...thread, ...label, ...shape, '--total', '--full-names']), report.total);
  }
  const [byThread, byLabel] = [answer('json', [...scope, ...label]), labelsIn(answer('json', event)).length > 0 && answer('json', [...scope, ...thread])];
  assert.ok(seen.threads.length > 1);
  compareShares(seen.threads, byThread.threads, threadName, byThread.total);
  assert.equal(seen.labels.length > 0, Boolean(byLabel));
  if (byLabel) compareShares(seen.labels, labelsIn(byLabel), labelName, byLabel.total);
  assert.equal(seen.scope.includes('has no times'), view.event === 'alloc:live' && Boolean(view.range) && view.range !== '0-2');
  if (!view.search) return;
  const focused = answer('json', [...picked, '--focus', view.search]);
  if (focused.total === 0) assert.equal(seen.matched, 'No match');
  else assertCost(seen.matched.replace('Matched ', '').split(' · '), focused.total, report.total, `search (${seen.matched})`);
}

scenario(`the page agrees with the command line in ${COMBINATIONS} views`, async (tab) => {
  await tab.open(written('.html', 'report', '--group', 'route', file));
  const asked = [...questions()];
  const seen = JSON.parse(await tab.page.evaluate(`(${readViews})(${JSON.stringify(asked)}).then(JSON.stringify)`));
  const failures = asked.flatMap((question, index) => {
    try {
      compare(seen[index], question);
      return [];
    } catch (error) {
      return [`#${new URLSearchParams(question.view)}: ${error.message}`];
    }
  });
  assert.deepEqual(failures.slice(0, 5), [], `${failures.length} views differ:\n${failures.slice(0, 5).join('\n')}`);
  const matching = seen.filter(({ matched }) => matched.startsWith('Matched'));
  assert.ok(matching.length > COMBINATIONS / 3, 'too few searches match for the comparison to mean much');
});

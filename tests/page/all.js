// node all.js [PATTERN]: runs the browser tests, or those whose names match.
import test from 'node:test';
import { launch } from './browser.js';
import { scenarios, Tab } from './tab.js';
import './flame_test.js';
import './tables_test.js';
import './inputs_test.js';
import './diff_test.js';
import './svg_test.js';
import './speedscope_test.js';

const browser = await launch();
const context = await browser.newContext({ viewport: { width: 1200, height: 700 } });
for (const { name, body } of scenarios.filter(({ name }) => name.match(process.argv[2] ?? ''))) {
  await test(name, () => Tab.lend(context, body));
}
await browser.close();

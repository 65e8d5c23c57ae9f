// node all.js [PATTERN]: runs the page's tests, or those whose names match. A name starts with its browser's.
import test from 'node:test';
import { launchers } from './browser.js';
import { scenarios, Tab } from './tab.js';
import './scenarios/flame_test.js';
import './scenarios/search_test.js';
import './scenarios/tables_test.js';
import './scenarios/inputs_test.js';
import './scenarios/contrast_test.js';
import './scenarios/diff_test.js';
import './scenarios/live_test.js';
import './scenarios/svg_test.js';
import './scenarios/agreement_test.js';

for (const [browserName, launch] of Object.entries(launchers)) {
  const chosen = scenarios.filter(({ name }) => `${browserName}: ${name}`.match(process.argv[2] ?? ''));
  if (chosen.length === 0) continue;
  const browser = await launch();
  const tab = await Tab.create(browser);
  for (const { name, body } of chosen) await test(`${browserName}: ${name}`, () => tab.lend(body));
  await browser.close();
}

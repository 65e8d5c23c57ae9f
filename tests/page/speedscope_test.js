import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import Ajv from 'ajv';
import { recording, stacktap } from './browser.js';
import { scenario } from './tab.js';

const schema = createRequire(import.meta.url)('speedscope/dist/release/file-format-schema.json');
const validate = new Ajv({ strict: false }).compile(schema);
const exported = (kind) => JSON.parse(stacktap('report', '-o', 'speedscope', recording(kind)));

scenario("speedscope's own schema accepts the export, which keeps the total", async () => {
  for (const kind of ['typical', 'odd']) assert.ok(validate(exported(kind)), JSON.stringify(validate.errors));
  assert.ok(!validate({ ...exported('typical'), shared: {} }));
  const { profiles, shared, activeProfileIndex } = exported('typical');
  const { samples, weights, unit } = profiles[activeProfileIndex ?? 0];
  assert.equal(unit, 'nanoseconds');
  assert.equal(weights.reduce((sum, weight) => sum + weight), 1e9);
  assert.ok(samples.some((stack) => stack.map((frame) => shared.frames[frame].name).join(';') === 'main;walk;malloc'));
});

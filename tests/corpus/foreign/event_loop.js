// Node runs generated code, a thread pool and children. Usage: node event_loop.js CASE GATE_FILE
const assert = require('assert');
const { execSync } = require('child_process');
const fs = require('fs');
const { promisify } = require('util');
const zlib = require('zlib');

async function main() {
  const gate = fs.openSync(process.argv[3], 'r+');
  const text = Buffer.from(Array.from({ length: 100000 }, () => Math.random() * 8));
  const stage = Buffer.alloc(1);
  for (let turns = 0; turns < 6; ) {
    assert(zlib.inflateSync(zlib.deflateSync(text)).equals(text));
    assert(zlib.inflateSync(await promisify(zlib.deflate)(text)).equals(text));
    fs.readSync(gate, stage, 0, 1, 0);
    if (stage.toString() === 'g') turns++;
    else if (stage.toString() !== 'r') fs.writeSync(gate, 'r', 0);
  }
  assert.strictEqual(execSync('echo child').toString(), 'child\n');
  fs.writeSync(gate, 'd', 0);
}

main();

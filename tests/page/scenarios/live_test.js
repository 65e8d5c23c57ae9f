// The page of `serve`, from a server that says what each test tells it to.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { livePage } from '../browser.js';
import { scenario } from '../tab.js';

const pages = { first: livePage('0', ''), later: livePage('530', 'app was restarted'), down: livePage() };

async function serving(tab, first, body) {
  const site = { page: first, requests: 0 };
  const server = createServer((_, response) => {
    site.requests++;
    response.writeHead(site.page === 'down' ? 503 : 200, { 'Content-Type': 'text/html' }).end(pages[site.page]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  site.stop = () => server.close().closeAllConnections();
  try {
    await tab.visit(`http://127.0.0.1:${server.address().port}/`);
    await body(site);
  } finally {
    await tab.page.goto('about:blank');
    site.stop();
  }
}

scenario('a live page waits for the service, keeps current, and keeps its range by the clock', (tab) =>
  serving(tab, 'down', async (site) => {
    assert.equal(await tab.text('body'), 'waiting for <app> to start');
    site.page = 'first';
    await tab.untilText('#title', /^app --serve 0$/);
    assert.equal(await tab.text('#notice'), '');
    await tab.dragTimeline(0.51, 0.74);
    await tab.page.fill('#search', 'parse');
    const read = async () => [await tab.text('#scope'), await tab.text('#matched')];
    const before = await read();
    assert.match(before[0], /^\d\d:\d\d:21.00 to \d\d:\d\d:21.50 [\d.]+ s · \d+ samples/);

    // The later profile has lost its first 530 ms, so the range is further left.
    const { x } = await tab.boundsOf('#range-marker');
    site.page = 'later';
    await tab.untilText('#title', /^app --serve 530$/);
    assert.equal(await tab.text('#notice'), 'app was restarted');
    assert.match(await tab.page.title(), /^app --serve 530/);
    assert.ok((await tab.boundsOf('#range-marker')).x < x - 100);
    assert.deepEqual(await read(), before);
    await tab.reloadWith('search=parse');
    assert.deepEqual(await read(), before);
  }),
);

scenario('a live page can be paused, and outlasts the service and the server', (tab) =>
  serving(tab, 'first', async (site) => {
    await tab.untilText('#title', /serve/);
    site.page = 'down';
    await tab.press('u', 'u');
    await tab.untilText('#notice', /^waiting for <app>/);
    assert.match(await tab.frameAt(0, 0.5), /^all Total 100.0%/);

    // While the service is down, the page asks every 1.5 s.
    await tab.page.click('#pause');
    const { requests } = site;
    await tab.page.waitForTimeout(2000);
    assert.equal(site.requests, requests);
    site.stop();
    await tab.page.click('#pause');
    await tab.untilText('#notice', /does not answer/);
  }),
);

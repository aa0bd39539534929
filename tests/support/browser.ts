import { chromium } from 'playwright-core';
import { onPath } from '../../src/system/on-path.js';
import { afterTest } from './harness.js';
import { isLong } from './long.js';

// The headless shell takes a quarter of the processor time to start and to open pages.
const PROGRAMS = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'];
const executablePath = process.env.CHROMIUM ?? PROGRAMS.map(onPath).find(Boolean);

/** Skipped, visibly, where there is no Chromium; CI must have one. */
export const browserTest = executablePath || process.env.CI ? test : test.skip;
export const longBrowserTest = isLong ? browserTest : test.skip;

let browser;
afterAll(async () => (await browser)?.close());

/** A page in real Chromium that can reach loopback and nothing else. Each is another person's browser. */
export async function newPage(options = {}) {
  const args = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
  browser ??= chromium.launch({
    executablePath,
    args: [...args, '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*'],
  });
  const context = await (await browser).newContext({ viewport: { width: 1280, height: 900 }, ...options });
  afterTest(() => context.close());
  context.setDefaultTimeout(20_000);
  return context.newPage();
}

import { chromium } from 'playwright-core';
import { onPath } from '../../src/settings/on-path.js';
import { afterTest } from './harness.js';

const executablePath =
  process.env.CHROMIUM ?? ['chromium', 'chromium-browser', 'google-chrome'].map(onPath).find(Boolean);

/** Skipped, visibly, where there is no Chromium; CI must have one. */
export const browserTest = executablePath || process.env.CI ? test : test.skip;

/** A page in real Chromium that can reach loopback and nothing else. */
export async function newPage(options = {}) {
  const args = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
  const browser = await chromium.launch({
    executablePath,
    args: [...args, '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  afterTest(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  page.setDefaultTimeout(20_000);
  return page;
}

import { readFile } from 'node:fs/promises';
import type { Hono } from 'hono';
import { html } from 'hono/html';
import { packageFile } from '../system/package-file.js';

/** Even text that got past the sanitiser could load and run nothing, and no other page can frame the buttons. */
const HEADERS: Record<string, string> = {
  'Content-Security-Policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'same-origin',
  'Cache-Control': 'no-cache',
};
const ASSETS = { 'console.js': 'text/javascript', 'console.css': 'text/css' };

/** The page and its two files hold no data, so they need no token. They work under any prefix. */
export function addConsole(app: Hono): void {
  app.get('/', (c) => {
    const base = c.req.path.replace(/\/$/, '');
    const page = html`<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>task-agent</title>
    <link rel="icon" href="data:,">
    <link rel="stylesheet" href="${base}/console.css">
    <script type="module" src="${base}/console.js"></script>
  </head>
  <body></body>
</html>`;
    return c.html(page, 200, HEADERS);
  });
  for (const [name, type] of Object.entries(ASSETS)) {
    const file = packageFile(`dist/console/${name}`);
    app.get(`/${name}`, async (c) =>
      c.body(await readFile(file, 'utf8'), 200, { ...HEADERS, 'Content-Type': `${type}; charset=utf-8` }),
    );
  }
}

#!/usr/bin/env node
// The build bundles run-command.ts, which is the CLI, so that it starts sooner. See scripts/bundle-cli.mjs.
await import(new URL('../cli-bundle/main.js', import.meta.url).href);

#!/usr/bin/env node
import { Module } from 'node:module';
import { join } from 'node:path';

// Node 22.8 and later can keep compiled code. Its default place is the temporary folder, where others can write.
if ('enableCompileCache' in Module && typeof Module.enableCompileCache === 'function') {
  const { userFolders } = await import('../settings/folders.js');
  Module.enableCompileCache(join(userFolders().cache, 'compiled'));
}

// The build bundles run-command.ts, which is the CLI, so that it starts sooner. See scripts/bundle-cli.mjs.
await import(new URL('../cli-bundle/main.js', import.meta.url).href);

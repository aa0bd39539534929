import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';

assert.equal(execFileSync(process.execPath, ['src/app.js'], { encoding: 'utf8' }).trim(), 'greeter is up: hello');
console.log('It starts.');

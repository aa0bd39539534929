// `npm start` runs the demo; `npm start -- ARGS` runs any command.
import './setup.mjs';

if (process.argv.length === 2) process.argv.push('demo');
process.chdir(process.env.INIT_CWD ?? '.');
await import('../dist/cli/main.js');

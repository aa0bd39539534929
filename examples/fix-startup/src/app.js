import { loadConfig } from './config.js';

const { name, greeting } = loadConfig();
console.log(`${name} is up: ${greeting}`);

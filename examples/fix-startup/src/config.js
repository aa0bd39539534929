import { readFileSync } from 'node:fs';

export function loadConfig() {
  return JSON.parse(readFileSync('config.json', 'utf8'));
}

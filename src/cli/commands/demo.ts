import { findEndpoint } from '../../settings/endpoint.js';
import { loadEnv } from '../../settings/env.js';
import type { OutputFlags } from '../flags.js';
import { setUpWorker } from '../worker-setup.js';
import { runTask } from './run.js';

export async function demo(flags: OutputFlags): Promise<number> {
  const env = loadEnv();
  const setup = await setUpWorker({ tools: true, llm: findEndpoint(env) ? 'openai' : 'fake' }, env);
  return runTask('What is (17 + 4) * 2.5?', {}, setup, flags);
}

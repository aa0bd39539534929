export default {
  roots: ['<rootDir>/tests'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { parser: { syntax: 'typescript' }, target: 'es2022' } }] },
  moduleNameMapper: { '^(\\.\\.?/.*)\\.js$': '$1' },
  globalSetup: '<rootDir>/tests/support/setup.mjs',
  globalTeardown: '<rootDir>/tests/support/teardown.mjs',
  testTimeout: 90_000,
  // Heartbeats are real, so test files must not starve each other.
  maxWorkers: 2,
  // A new process for each file. In a shared one, every file's AsyncLocalStorage stays on and slows each later promise.
  workerIdleMemoryLimit: '1MB',
};

import all from '../../jest.config.js';

const { extensionsToTreatAsEsm, transform, moduleNameMapper, testTimeout } = all;

// These tests start no server, and need no build.
export default {
  rootDir: '../..',
  roots: ['<rootDir>/tests/unit'],
  extensionsToTreatAsEsm,
  transform,
  moduleNameMapper,
  testTimeout,
};

/* `task-agent/testing`: what a test of an agent needs in place of a model and a database. */

export { fakeModel } from '../model/fake.js';
export { type Script, type ScriptedModel, scriptedModel } from '../model/scripted.js';
export { memoryStore } from '../store/store.js';

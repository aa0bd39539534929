/* `task-agent/testing`: what a test of an agent needs in place of a model and a database. */

export { fakeModel } from '../model/fake.js';
export {
  type Script,
  type ScriptedModel,
  type ScriptedReply,
  type ScriptedTurn,
  scriptedModel,
} from '../model/scripted.js';
export { memoryStore } from '../store/store.js';

import type { Answered, Try } from './call-model.js';
import { type ActingActivities, actingActivities } from './call-tool.js';
import type { Dependencies } from './dependencies.js';
import { type ExecuteInput, execute, type TurnResult } from './execute.js';
import { type LifecycleActivities, lifecycleActivities } from './lifecycle.js';
import { type MemoryActivities, memoryActivities } from './memories.js';
import { type ReasoningActivities, reasoningActivities } from './reasoning.js';

export interface ModelActivities extends ReasoningActivities {
  execute(input: ExecuteInput, attempt: Try): Promise<Answered<TurnResult>>;
}

export type Activities = ModelActivities & ActingActivities & MemoryActivities & LifecycleActivities;

export function createActivities(deps: Dependencies): Activities {
  return {
    ...reasoningActivities(deps),
    execute: (input, attempt) => execute(deps, input, attempt),
    ...actingActivities(deps),
    ...memoryActivities(deps),
    ...lifecycleActivities(deps),
  };
}

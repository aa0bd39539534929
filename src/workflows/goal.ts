import type { TaskMemory } from '../task/state.js';

/** Unwinds work that was begun for a goal which a person has changed since. A cancellation scope would cancel a running tool too. */
class GoalChanged extends Error {}

/** The task's goal as it stands. A plan or a check keeps the one that it was begun for, and is dropped if a steer adds to that. */
export class Goal {
  private readonly guidance: number;

  constructor(private readonly run: { memory: TaskMemory }) {
    this.guidance = run.memory.guidance.length;
  }

  /** Comes before anything is done with what the work has found. */
  assertCurrent(): void {
    if (this.run.memory.guidance.length !== this.guidance) throw new GoalChanged();
  }
}

/** For the `catch` of whoever goes on after work that a change of the goal has voided. */
export function unlessGoalChanged(error: unknown): void {
  if (!(error instanceof GoalChanged)) throw error;
}

/** Unwinds work that was begun for a goal which a person has changed since. */
export class GoalChanged extends Error {}

/** One version of the task's goal. A plan or a call keeps the version that it was made for, and is dropped if a steer replaces that. */
export class Goal {
  private isReplaced: boolean = false;

  replace(): Goal {
    this.isReplaced = true;
    return new Goal();
  }

  /** Comes before anything is done with what the work has found. */
  assertCurrent(): void {
    if (this.isReplaced) throw new GoalChanged();
  }
}

/** For the `catch` of whoever goes on after work that a change of the goal has voided. */
export function unlessGoalChanged(error: unknown): void {
  if (!(error instanceof GoalChanged)) throw error;
}

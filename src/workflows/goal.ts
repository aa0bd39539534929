/** Unwinds work that was begun for a goal which a person has changed since. */
export class GoalChanged extends Error {}

/** One version of the task's goal. Work holds on to the version that it is for, and is void once that is replaced. */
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

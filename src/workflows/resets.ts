/** Each workflow has its own copy of this module. */
let unnoticed: boolean = false;

/** Temporal gives a workflow a new random seed at the point where it was reset, on replay too. */
export function noteReset(): void {
  unnoticed = true;
}

/** Whether the workflow was reset since this was last asked. */
export function takeReset(): boolean {
  const was = unnoticed;
  unnoticed = false;
  return was;
}

/** A read that takes longer should show as under way, and have a tool's heartbeat and retries. */
export const QUICK_MS: number = 1000;
/** After a slow call, a tool does not count as quick for this long. */
const DISTRUST_MS: number = 600_000;

/** Which `read` tools this worker has seen answer quickly. */
export class QuickTools {
  private readonly quick: Set<string> = new Set();
  private readonly slowAt: Map<string, number> = new Map();

  has(tool: string): boolean {
    return this.quick.has(tool);
  }

  noteSlow(tool: string): void {
    this.quick.delete(tool);
    this.slowAt.set(tool, Date.now());
  }

  /** Makes a call of the tool, and learns from it. An error says nothing of how long the tool's work takes. */
  async timed<Result extends { ok: boolean }>(tool: string, call: () => Promise<Result>): Promise<Result> {
    const start = Date.now();
    const result = await call();
    if (Date.now() - start >= QUICK_MS) this.noteSlow(tool);
    else if (result.ok && start - (this.slowAt.get(tool) ?? 0) > DISTRUST_MS) this.quick.add(tool);
    return result;
  }
}

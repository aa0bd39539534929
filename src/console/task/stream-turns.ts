/** Over HTTP/1.1 a browser has six connections to a server for all of its tabs, and each stream holds one. */
const MAX_STREAMS: number = 3;

/** Lets only the task pages that were used last hold a stream, so that a decision always finds a connection. */
export class StreamTurn {
  private readonly channel: BroadcastChannel = new BroadcastChannel('task-agent streams');
  private readonly name: number = Math.random();
  /** The pages that were used since this one was. */
  private readonly newer: Set<unknown> = new Set();

  constructor(onChange: () => void, signal: AbortSignal) {
    const claim = (): void => {
      this.newer.clear();
      if (!document.hidden) this.channel.postMessage({ name: this.name, wants: true });
      else release();
    };
    const release = (): void => this.channel.postMessage({ name: this.name, wants: false });
    const then = (work: () => void) => (): void => {
      work();
      onChange();
    };
    this.channel.onmessage = ({ data: { name, wants } }): void => {
      const had = this.isMine;
      this.newer[wants ? 'add' : 'delete'](name);
      if (had !== this.isMine) onChange();
    };
    addEventListener('focus', then(claim), { signal });
    addEventListener('visibilitychange', then(claim), { signal });
    addEventListener('pagehide', release, { signal });
    signal.addEventListener('abort', () => {
      release();
      this.channel.close();
    });
    claim();
  }

  get isMine(): boolean {
    return !document.hidden && this.newer.size < MAX_STREAMS;
  }
}

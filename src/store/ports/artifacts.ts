import type { Digest, Digested } from '../../documents/digest.js';

/** Large texts, by the hash of their content. */
export interface ArtifactStore {
  /** Stores the text and gives its id. The same text always has the same id. */
  put(text: string): Promise<string>;
  /** With `maxBytes`, a text that is larger as JSON is not worth fetching, and may be left out. */
  get(id: string, maxBytes?: number): Promise<string | undefined>;
}

/** Files' bytes, by their hash. They are artifacts too: a task uses them, and they go with the last one that does. */
export interface FileStore {
  /** Stores the bytes unless they are there, and notes that the task uses them. */
  keep(taskId: string, id: string, data: Uint8Array, digested?: Digested): Promise<void>;
  /** Takes that back. */
  release(taskId: string, id: string): Promise<void>;
  get(id: string): Promise<Buffer | undefined>;
  /** The bytes that a model is shown. */
  viewOf(id: string): Promise<Buffer | undefined>;
  /** Nothing until somebody has set it. */
  digestOf(id: string): Promise<Digest | undefined>;
  setDigest(id: string, digested: Digested): Promise<void>;
}

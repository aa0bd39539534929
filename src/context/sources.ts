import type { Redactor } from '../settings/secrets.js';
import type { FileCache } from '../store/file-cache.js';
import type { TextCache } from '../store/text-cache.js';
import type { Check } from '../tools/tool.js';
import type { Workspace } from '../tools/workspace/workspace.js';

export interface TextSource {
  cache: TextCache;
}

/** What building a prompt needs of a worker. */
export interface PromptSources extends TextSource {
  files: FileCache;
  workspaces: Workspace[];
  check?: Check;
  /** Blanks the agent's own keys. */
  redact: Redactor;
}

import type { ArtifactStore } from '../store/ports/artifacts.js';
import type { TextCache } from '../store/text-cache.js';
import { renderArchive } from './archive.js';
import { renderEarlier } from './earlier-turns/render.js';
import { renderTurns } from './step-context.js';
import { LAST_TURN, loadTranscript, turnsIn } from './transcript.js';

/** The artifacts as a model should read them: a transcript as its calls and results, an archive as its findings, and turns as a conversation. */
export function readableArtifacts(cache: TextCache): Pick<ArtifactStore, 'get'> {
  return {
    async get(id) {
      const text = await cache.get(id);
      if (!text) return text;
      const transcript = text.startsWith(LAST_TURN) && (await loadTranscript(cache, id).catch(() => undefined));
      if (transcript) return renderTurns(turnsIn(transcript.entries));
      return (await renderEarlier({ cache }, id, text).catch(() => undefined)) ?? renderArchive(text) ?? text;
    },
  };
}

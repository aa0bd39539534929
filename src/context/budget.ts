import { type Card, renderCard } from '../task/card.js';
import { clip } from '../task/text.js';
import { estimateTokens } from '../task/tokens.js';
import { asData } from './fence.js';

function last<T>(items: T[], count: number): T[] {
  return items.slice(Math.max(0, items.length - Math.floor(count)));
}

/** The card at a fraction of its detail. Open errors stay word for word. */
function scaled(card: Card, scale: number): Card {
  const findings = last(card.findings, Math.ceil(scale * 400));
  return {
    ...card,
    background: card.background.map(({ text }) => ({ text: clip(text, Math.floor(scale * 100_000)) })),
    steps: last(card.steps, scale * 320),
    summary: clip(card.summary, Math.floor(scale * 48_000)),
    findings: findings.map((finding) => ({ ...finding, text: clip(finding.text, Math.floor(scale * 16_000) + 80) })),
    calls: last(card.calls, scale * 80),
    files: last(card.files, scale * 1000),
  };
}

function render(card: Card): string {
  const background = card.background.map(({ text }) => asData('background', text));
  return [...background, asData('task_state', renderCard(card))].join('\n\n');
}

/** The card in as much detail as the tokens allow. Open errors go last, the oldest first. */
export function fitCard(card: Card, tokens: number): string {
  let text = render(card);
  for (let scale = 0.7; scale > 0.002 && estimateTokens(text) > tokens; scale *= 0.7)
    text = render(scaled(card, scale));
  for (let errors = card.errors.length; errors >= 0 && estimateTokens(text) > tokens; errors--) {
    const bare = { ...scaled(card, 0), background: [], summary: '' };
    text = render({ ...bare, errors: last(card.errors, errors) });
  }
  return text;
}

import { excerpt, stow, unstow } from '../store/artifacts.js';
import type { Card } from '../task/card.js';
import type { Text } from '../task/text.js';
import type { Dependencies } from './dependencies.js';

/** A result as history may carry it. The work behind it is already paid for, so a store that is down only cuts it. */
export async function keep({ store, redact }: Dependencies, text: string): Promise<Text> {
  const clean = redact(text);
  try {
    return await stow(store.artifacts, clean);
  } catch {
    return { text: excerpt(clean, `cut from ${clean.length} characters, because the store is down`) };
  }
}

/** The card with its goal whole, and its background too if the store has it. */
export async function wholeCard({ store }: Dependencies, card: Card): Promise<Card> {
  const { goal, background } = card;
  const whole = background && (await unstow(store.artifacts, background).catch(() => background.text));
  return {
    ...card,
    goal: { text: await unstow(store.artifacts, goal) },
    background: whole ? { text: whole } : undefined,
  };
}

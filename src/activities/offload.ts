import { excerpt, offload, resolveText } from '../store/artifacts.js';
import type { Card } from '../task/card.js';
import type { Text } from '../task/text.js';
import type { Dependencies } from './dependencies.js';

/** A result as history may carry it. The work behind it is already paid for, so a store that is down only cuts it. */
export async function offloadResult({ store, redact }: Dependencies, text: string): Promise<Text> {
  const clean = redact(text);
  try {
    return await offload(store.artifacts, clean);
  } catch {
    return { text: excerpt(clean, `cut from ${clean.length} characters, because the store is down`) };
  }
}

/** The card with its goal whole, and its background too if the store has it. */
export async function resolveCard({ store }: Dependencies, card: Card): Promise<Card> {
  const whole = async (part: Text): Promise<Text> => ({ text: await resolveText(store.artifacts, part) });
  const background = await Promise.all(card.background.map((part) => whole(part).catch(() => part)));
  return { ...card, goal: await whole(card.goal), background };
}

import type { Message } from '../model/model.js';
import { paragraphs, withMessage } from './prompts.js';
import type { DraftMessage } from './signatures.js';

/**
 * The forms in which a model's earlier turns are sent when its endpoint has refused them as they were: `bare` is without
 * their reasoning, and `retold` is as text in a user's message, which no endpoint can object to.
 */
const PLAINER_FORMS = ['bare', 'retold'] as const;
export type PlainerForm = (typeof PLAINER_FORMS)[number];

function retell(messages: DraftMessage[]): DraftMessage[] {
  return messages.reduce<Message[]>((told, message) => {
    if (message.role === 'system') return told.concat(message);
    if (message.role === 'tool')
      return withMessage(told, `The result of ${message.toolCallId}:\n${message.content}`, message.attached);
    if (message.role !== 'assistant') return withMessage(told, message.content, message.attached);
    const calls = (message.toolCalls ?? []).map(
      ({ id, name, arguments: args }) => `You called ${name} ${args} (${id}).`,
    );
    return withMessage(told, paragraphs([message.content && `You wrote:\n${message.content}`, ...calls]));
  }, []);
}

function inForm(form: PlainerForm, messages: DraftMessage[]): DraftMessage[] {
  if (form === 'retold') return retell(messages);
  return messages.map((message) => (message.role === 'assistant' ? { ...message, echo: undefined } : message));
}

/** The next form that would change these messages, if any. */
export function plainerThan(form: PlainerForm | undefined, messages: Message[]): PlainerForm | undefined {
  const turns = messages.filter((message) => message.role === 'assistant');
  if (turns.length === 0 || form === 'retold') return undefined;
  return turns.some(({ echo }) => echo) ? 'bare' : 'retold';
}

/**
 * A reply's `echo` notes the form that it was given its history in. That history then keeps the form, so that the reply's
 * own reasoning stays valid, and the endpoint need not refuse each later turn too.
 */
export function inPlainerForm(messages: DraftMessage[], now: PlainerForm | undefined): DraftMessage[] {
  const kept = messages.reduce<DraftMessage[]>((sofar, message) => {
    const form = message.role === 'assistant' && PLAINER_FORMS.find((one) => one === message.echo?.history);
    return (form ? inForm(form, sofar) : sofar).concat(message);
  }, []);
  return now ? inForm(now, kept) : kept;
}

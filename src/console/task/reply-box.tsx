import type { VNode } from 'preact';
import type { Responses } from '../../http/responses.js';
import { ONLY_FILES } from '../../task/files.js';
import type { Task } from '../../task/view.js';
import { taskLink } from '../address.js';
import { act, taskPath } from '../api.js';
import type { Action } from '../hooks/action.js';
import { useAttachments } from '../hooks/attachments.js';
import { newTaskId } from '../hooks/start-once.js';
import { Button } from '../parts/basics.js';
import { Form, type Values } from '../parts/form.js';
import { keep, recall } from '../session.js';
import { useFeed } from './context.js';

/** The box that the next page is to put the cursor in, since a reply has led there. */
let isMidConversation: boolean = false;

function wordsFor({ reason, requests }: Task): { label: string; button: string; done: string } {
  if (reason) return { label: 'Say something more', button: 'Reply', done: 'Sent.' };
  const questions = requests.filter(({ kind }) => kind === 'question').length;
  return questions > 0
    ? { label: `Reply to the ${questions > 1 ? 'first ' : ''}question`, button: 'Reply', done: 'Answered.' }
    : { label: 'Add to the goal', button: 'Steer', done: 'Added to the goal.' };
}

function sendOnEnter(event: KeyboardEvent & { currentTarget: HTMLTextAreaElement }): void {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

function takeFocus(field: HTMLTextAreaElement | null): void {
  if (!field || !isMidConversation) return;
  isMidConversation = false;
  field.focus({ preventScroll: true });
}

/** One box for the whole conversation: it answers, steers or follows up. */
export function ReplyBox({ task, action }: { task: Task; action: Action }): VNode {
  const feed = useFeed();
  const { label, button, done } = wordsFor(task);
  const draft = `reply ${task.id}`;
  const attachments = useAttachments();
  const send = async ({ text: typed = '' }: Values, form: HTMLFormElement): Promise<string> => {
    const [text, { gist }] = [typed || ONLY_FILES, attachments];
    // Sent again after a lost answer, also after a reload, it counts once.
    const last = recall<{ id: string; text: string; gist: string }>(`${draft} sent`);
    const message = last?.text === text && last.gist === gist ? last : { id: newTaskId(), text, gist };
    keep(`${draft} sent`, message);
    const body = { id: message.id, text, files: await attachments.encode() };
    const { id } = await act<Responses['Replied']>(taskPath(task.id, '/reply'), body).finally(() => feed.wake());
    keep(`${draft} sent`, undefined);
    if (String(new FormData(form).get('text')).trim() === typed) form.reset();
    attachments.clear();
    if (id === task.id)
      return feed.state.pending?.attended === false ? 'Stored. It takes effect when a worker takes it up.' : done;
    isMidConversation = true;
    location.hash = taskLink(id);
    return done;
  };
  return (
    <Form class="inline grow" action={action} draft={draft} onSubmit={send}>
      {attachments.list}
      <textarea
        ref={takeFocus}
        name="text"
        rows={1}
        aria-label={label}
        placeholder={`${label}…`}
        onKeyDown={sendOnEnter}
        required={attachments.files.length === 0}
      />
      {attachments.button}
      <Button inert={action.busy}>{button}</Button>
    </Form>
  );
}

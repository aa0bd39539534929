import type { ReplyTerms } from '../../client/conversations/reply.js';
import type { TaskClient } from '../../client.js';
import type { Env } from '../../settings/env.js';
import type { TaskOptions } from '../../task/config.js';
import type { TaskEvent } from '../../task/events.js';
import type { NewFile } from '../../task/files.js';
import { hasEnded } from '../../task/reducer.js';
import type { TaskMemory } from '../../task/state.js';
import { messageOf, UsageError } from '../../util/errors.js';
import { InOrder } from '../../util/in-order.js';
import { type RequestHandler, watchTask } from '../../watch-task.js';
import { describeChanges } from '../../wording/calls.js';
import { requestHandler } from '../prompts.js';
import type { Progress } from '../render/progress.js';
import { renderBatches, renderProduced, renderRequest, renderUnsettled } from '../render/task.js';
import { note, print } from '../render/terminal.js';
import { howToGoOn } from '../watch-in-terminal.js';
import { type ChatControls, commandIn } from './commands.js';
import { noteChat } from './last-chat.js';

export interface ChatSetting {
  client: TaskClient;
  progress: Progress;
  env: Env;
  /** What the flags give for each turn. */
  options: TaskOptions;
  home: NonNullable<ReplyTerms['home']>;
  leaving: AbortController;
}

/** Whether an event only says again what the person has just typed, or is about to be shown. */
function goesWithoutSaying(event: TaskEvent, { config, draft }: TaskMemory): boolean {
  if (event.kind === 'step') return event.step === 1 && event.status === 'running' && config.mode === 'direct';
  if (event.kind === 'execute') return draft?.step === event.step;
  if (event.kind === 'hitl')
    return event.phase === 'opened' || (event.phase === 'decided' && event.verdict === 'answer');
  return event.kind === 'tool' && event.isAnswer === true;
}

/** One person's chat in a terminal: what they send, and the turn that they are watching. */
export class ChatSession implements ChatControls {
  readonly client: TaskClient;
  /** Names the conversation, once it has a message. */
  id: string | undefined;
  files: NewFile[];
  private watched: { id: string; stop: AbortController } | undefined;
  /** The request whose question was shown last. */
  private question: string | undefined;
  private readonly sent: InOrder = new InOrder();
  private readonly onRequest: RequestHandler;
  /** Called when it is the person's turn. */
  private onIdle: () => void = () => undefined;

  constructor(private readonly setting: ChatSetting) {
    const { client, progress, leaving } = setting;
    this.client = client;
    this.files = setting.options.files ?? [];
    const ask = requestHandler(progress, () => leaving.abort('SIGINT'), 'conversation');
    this.onRequest = (request, context) => (request.kind === 'question' ? undefined : ask(request, context));
  }

  /** Acts on what was typed, after what was typed before. Nothing that goes wrong ends the chat. */
  take(text: string): Promise<void> {
    const { progress } = this.setting;
    const command = commandIn(text);
    return this.sent
      .run('', () => (command ? progress.aside(() => command(this)) : this.say(text)))
      .then(
        () => undefined,
        (error: unknown) => progress.say(`${command ? '' : 'Not sent. '}${messageOf(error)}`, 'red'),
      );
  }

  /** Does the work, and waits until it is the person's turn again. */
  async untilIdle(work: () => Promise<void>): Promise<void> {
    const idle = new Promise<void>((resolve) => {
      this.onIdle = resolve;
    });
    await work();
    const memory = this.watched && (await this.client.inspect(this.watched.id)).memory;
    if (this.watched && !memory?.requests.some(({ id }) => id === this.question)) await idle;
  }

  readonly present = async (): Promise<string> => {
    if (this.id === undefined) throw new UsageError('Nothing has been said yet.');
    return (await this.client.conversations.presentOf(this.id)).id;
  };

  async startAfresh(): Promise<void> {
    if (this.watched && !hasEnded((await this.client.status(this.watched.id)).status)) {
      throw new UsageError('A turn has not ended. Let it end, or cancel it with /stop.');
    }
    note(`A new conversation.${this.id ? ` To go back to the last: task-agent chat ${this.id}` : ''}`, 'dim');
    this.id = undefined;
  }

  leave(): void {
    this.setting.leaving.abort('exit');
  }

  /** What was typed is sent before the program ends. */
  flush(): Promise<void> {
    return this.sent.run('', async () => undefined);
  }

  /** Shows a turn from this state to its end. */
  watch(from: TaskMemory): void {
    const { client, progress, leaving } = this.setting;
    const watched = { id: from.id, stop: new AbortController() };
    this.watched = watched;
    const signal = AbortSignal.any([leaving.signal, watched.stop.signal]);
    const onError = (error: unknown): void => progress.say(messageOf(error), 'red');
    this.showQuestion(from);
    const watching = watchTask(client, from, {
      onEvent: (event, memory) => {
        progress.show(event, memory, goesWithoutSaying(event, memory));
        this.showQuestion(memory);
      },
      onDelta: progress.isLive ? (text) => progress.showText(text) : undefined,
      onRequest: this.onRequest,
      onError,
      signal,
    });
    void watching
      .then(() => this.report(from.id))
      .catch((error: unknown) => signal.aborted || onError(error))
      .finally(() => {
        if (this.watched !== watched) return;
        this.watched = undefined;
        progress.rest();
        this.onIdle();
      });
  }

  /** Only the first that is open, since that is the one which a reply answers. */
  private showQuestion({ requests }: TaskMemory): void {
    const first = requests.find((request) => request.kind === 'question');
    if (!first || first.id === this.question) return;
    this.question = first.id;
    void this.setting.progress.aside(async () => print(`\n${renderRequest(first)}\n`)).then(() => this.onIdle());
  }

  private async say(text: string): Promise<void> {
    const { client, options, home, env } = this.setting;
    const { id: _, name: __, follows: ___, files: ____, ...settings } = options;
    const { files } = this;
    const { id } = await (this.id === undefined
      ? client.begin(text, { ...options, files, mode: options.mode ?? client.defaults.mode ?? 'direct' }, home)
      : client.deliver(this.id, text, { files }, { home, settings: (config) => ({ ...config, ...settings }) }));
    this.id ??= id;
    this.files = [];
    this.setting.options = settings;
    noteChat(env, this.id);
    if (id !== this.watched?.id) this.watch((await client.inspect(id)).initial);
  }

  private async report(id: string): Promise<void> {
    const { client, progress } = this.setting;
    const task = await client.status(id);
    if (this.watched?.id === id) progress.rest();
    await progress.aside(async () => {
      print(`\n${task.answer ?? ''}\n`);
      for (const part of [...renderProduced(task), ...renderBatches(task)]) note(part);
      if (task.changes?.length) note(`Changed: ${describeChanges(task.changes, 10)}   /diff  /undo`, 'dim');
      for (const warning of [...renderUnsettled(task), ...howToGoOn(task)]) note(warning, 'yellow');
    });
  }
}

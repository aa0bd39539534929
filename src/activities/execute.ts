import { readArchive } from '../context/archive.js';
import { executorRole, FAILED, REPEATING, type StepFacts, stepAsk } from '../context/briefs.js';
import {
  type Conversation,
  conversationOf,
  loadSteps,
  mayJoin,
  newsFor,
  noteFor,
  spokenTokens,
  toldAtStart,
  toMessages,
} from '../context/conversation.js';
import type { EarlierTurn } from '../context/earlier-turns/record.js';
import { asMessages, pointerTo } from '../context/earlier-turns/render.js';
import { loadEarlier, roomForEarlier } from '../context/earlier-turns/room.js';
import { asData } from '../context/fence.js';
import type { Keep } from '../context/omissions.js';
import { essentialTokens, paragraphs } from '../context/prompts.js';
import { type Question, type Reply, type TokenBudget, toolShare } from '../context/request.js';
import { fit, type Turn } from '../context/step-context.js';
import { describeSurroundings, projectInstructions } from '../context/surroundings.js';
import {
  filesOf,
  type StepStart,
  type StoredTurn,
  saveTurn,
  type Transcript,
  transcriptJson,
  turnsIn,
} from '../context/transcript.js';
import { offloadResult, resolveCard, withSeen, withWholeResults } from '../context/whole-texts.js';
import { readArguments } from '../model/json-reply.js';
import { type Message, promptTokens } from '../model/model.js';
import type { Card } from '../task/card.js';
import type { StepProgress } from '../task/state.js';
import { goalAsAction } from '../task/steps.js';
import { SUBTASK_LIMITS } from '../task/subtasks.js';
import type { OfferedTool } from '../tools/tool.js';
import { allFit, chooseTools, forSource, likeliestFor, toolsFound } from '../tools/tool-search.js';
import type { Tools } from '../tools/toolbox.js';
import type { JsonObject } from '../util/json.js';
import { clip, type Text } from '../util/text.js';
import { estimateTokens } from '../util/tokens.js';
import { type Answered, callModel, type Try, toRemark } from './call-model.js';
import type { Dependencies } from './dependencies.js';
import { execution } from './execution.js';
import { loadProgress, readCalls, type ToolTurn, toOffers, withTextCalls } from './tool-calls.js';

export interface ExecuteInput extends StepFacts, Pick<StepProgress, 'turns' | 'results'> {
  /** These two are sent with the first turn only. */
  card?: Card;
  conversation?: string;
  guidance: string[];
  attached?: Card['attached'];
  /** Some tool of the task has returned a file. */
  hasProduced?: boolean;
  /** The list of the conversation's earlier turns, whose files a read may name. */
  earlierTurns?: string;
  ruled?: Card['ruled'];
  allowed: string[];
  metadata: JsonObject;
  /** The model is going round in circles, and is to be told. */
  repeating: boolean;
}

/** `parallel` says that the attempt began beside other steps. */
export type Outcome = Text & { ok: boolean; transcript?: string; parallel?: boolean };

export type TurnResult = { outcome: Outcome } | (ToolTurn & { remark?: string });

/** The present step's part of a conversation, and the steps before it there. */
interface Steps {
  own: Transcript & { card: Card; start: StepStart };
  before: Transcript[];
}

/** The turns before this task's, as the executor has them. */
interface Earlier {
  turns: EarlierTurn[];
  messages: Message[];
}

function alone(input: ExecuteInput, card: Card, sofar: Pick<Transcript, 'entries' | 'told'>, earlier: Earlier): Steps {
  const { step, parallel } = input;
  const wasSaid = (words: string): boolean =>
    earlier.messages.some(({ role, content }) => role === 'user' && content.includes(words));
  const ask = paragraphs([
    card.earlier && pointerTo(card.earlier, earlier.turns),
    stepAsk(input, step.action === goalAsAction(card.goal), wasSaid),
  ]);
  return { own: { ...sofar, card, start: { step: step.id, action: step.action, ask, parallel } }, before: [] };
}

function helpersOf(
  { readArtifact, readFile, ask, script }: Tools,
  { interactive }: ExecuteInput,
  hasFiles: boolean = false,
): OfferedTool[] {
  return [readArtifact, script, hasFiles ? readFile : undefined, interactive ? ask : undefined].filter(
    (tool) => tool !== undefined,
  );
}

/** The tokens that the role, the goal and the tools leave for a conversation. */
async function freeTokens(deps: Dependencies, input: ExecuteInput, card: Card, budget: TokenBudget): Promise<number> {
  const tools = await deps.toolbox.list();
  const offers = toOffers(
    toolsOfStep(tools, input.step.source, [], helpersOf(tools, input, Boolean(card.attached)), budget),
  );
  const whole = {
    ...(await resolveCard(deps, card, 0)),
    project: (await projectInstructions(deps, budget.tokens)).text,
  };
  const essential = essentialTokens(whole, { role: executorRole(input), ask: '' });
  return budget.tokens - essential - promptTokens({ messages: [], tools: offers });
}

async function earlierFor(
  deps: Dependencies,
  input: ExecuteInput,
  card: Card | undefined,
  budget: TokenBudget,
): Promise<Earlier> {
  if (!card?.earlier) return { turns: [], messages: [] };
  const room = roomForEarlier(budget.tokens, await freeTokens(deps, input, card, budget));
  const turns = await loadEarlier(deps, card.earlier, room);
  return { turns, messages: asMessages(turns) };
}

/** A follow-up's first message leaves out what would only repeat the goal, or the turn before. */
function withoutRepeats(card: Card, { messages }: Earlier): Card {
  if (!card.earlier) return card;
  const told = messages.findLast(({ role, content }) => role === 'user' && content.includes('<environment>'));
  const isKnown = told?.content.includes(asData('environment', card.surroundings ?? ''));
  return { ...card, steps: card.steps.length > 1 ? card.steps : [], ...(isKnown && { surroundings: '' }) };
}

/** A step's first turn settles whether it joins the conversation, or opens one. */
async function begin(
  deps: Dependencies,
  input: ExecuteInput,
  given: Card,
  earlier: Earlier,
  budget: TokenBudget,
): Promise<Steps> {
  const answers = input.step.then === 'answer';
  const card = withoutRepeats({ ...given, surroundings: await describeSurroundings(deps) }, earlier);
  const { own } = alone(input, card, { entries: [], told: toldAtStart(card) }, earlier);
  const before = await loadSteps(deps, input.conversation);
  const conversation = conversationOf(before);
  if (conversation) {
    const free = (await freeTokens(deps, input, card, budget)) - promptTokens(earlier);
    const ask = paragraphs([await newsFor(deps, conversation, card, { tokens: free, answers }), own.start.ask]);
    if (await mayJoin(deps, conversation, card, ask, free))
      return { before, own: { ...own, start: { ...own.start, ask, after: input.conversation } } };
  }
  const archived = answers ? await readArchive(deps.cache, card.archive, budget.tokens / 2) : undefined;
  const project = (await projectInstructions(deps, budget.tokens)).text;
  return { before: [], own: { ...own, card: { ...card, archived, project } } };
}

/** A later turn keeps to that, unless the room has shrunk or the earlier steps are lost. */
async function goOn(
  deps: Dependencies,
  input: ExecuteInput,
  sofar: Transcript,
  earlier: Earlier,
  budget: TokenBudget,
): Promise<Steps> {
  const { card, start } = sofar;
  if (!card) throw new Error("The step's transcript has lost its card.");
  if (!start) return alone(input, card, sofar, earlier);
  const own = { ...sofar, card, start };
  if (!start.after) return { own, before: [] };
  const before = await loadSteps(deps, start.after);
  const spoken = spokenTokens(conversationOf(before)?.entries ?? []) + estimateTokens(start.ask);
  const fits =
    before[0]?.card && spoken <= ((await freeTokens(deps, input, card, budget)) - promptTokens(earlier)) * 0.8;
  return fits ? { own, before } : alone(input, card, sofar, earlier);
}

/** The step's tools: all of its source if they fit, or else the search tool, the likeliest, and those that it found. */
function toolsOfStep(
  { host, search }: Tools,
  source: string | undefined,
  steps: Pick<Transcript, 'start' | 'entries'>[],
  reader: OfferedTool[],
  budget: TokenBudget,
): OfferedTool[] {
  const ofSource = forSource(host, source);
  const isDeepest = (execution().line?.length ?? 0) >= SUBTASK_LIMITS.depth;
  const usable = ofSource.filter(
    ({ name, tool }) => !budget.refusedTools.has(name) && !(isDeepest && tool.startsATask),
  );
  const share = toolShare(budget);
  if (usable.length === 0 || allFit([...usable, ...reader], share)) return [...usable, ...reader];

  const namesOf = (tools: OfferedTool[]): string[] => tools.map(({ name }) => name);
  const wants = steps.toReversed().flatMap(({ start, entries }) => [
    ...turnsIn(entries)
      .toReversed()
      .flatMap(({ calls }) => calls)
      .flatMap((call) =>
        call.name === search.name ? namesOf(toolsFound(ofSource, readArguments(call.arguments) ?? {})) : call.name,
      ),
    ...(start && start !== steps[0]?.start ? namesOf(likeliestFor(usable, start.action)) : []),
  ]);
  return chooseTools(usable, { always: [search, ...reader], action: steps[0]?.start?.action ?? '', wants }, share);
}

async function toOutcome(deps: Dependencies, { text, cutOff, finishReason }: Reply): Promise<Outcome> {
  if (cutOff) return { ok: false, text: `The reply was cut off (${finishReason}): ${clip(text, 1000)}` };
  if (text === '') return { ok: false, text: 'The executor gave no answer.' };
  return { ok: !FAILED.test(text), ...(await offloadResult(deps, text.replace(FAILED, '') || text)) };
}

/** How the conversation's later messages are added to its opening, within what the budget leaves. */
function laterMessages(
  deps: Dependencies,
  { opening, entries, starts }: Conversation,
  { budget, attempt, share }: { budget: TokenBudget; attempt: Try; share: number },
  onShown: (turns: Turn[]) => void,
): Question<unknown>['turns'] {
  const spoken = spokenTokens(entries);
  return {
    files: filesOf(entries),
    reserve: (free) =>
      starts.length > 1 ? Math.min(free, spoken + free / 5) : Math.max(free * share, Math.min(free, spoken)),
    async add(first: Message[], left: number, keep: Keep | undefined): Promise<Message[]> {
      // A list that changed with each read would move the masks.
      const room = { tokens: left - spoken - 100, importantFiles: opening.card.files, keep };
      const chosen = await deps.stepContext(await withWholeResults(deps, turnsIn(entries), budget.tokens / 2), room);
      const view = attempt.promptCap ? fit(chosen, room) : chosen;
      onShown(view.turns);
      return toMessages(first, entries, view);
    },
  };
}

async function nextTurn(
  deps: Dependencies,
  input: ExecuteInput,
  attempt: Try,
  budget: TokenBudget,
): Promise<Question<TurnResult>> {
  const { step, metadata, allowed, interactive } = input;
  const { transcript: sofar, results: latest } = await loadProgress(deps, input);
  const earlier = await earlierFor(deps, input, input.card ?? sofar.card, budget);
  const { own, before } = await (input.card
    ? begin(deps, input, input.card, earlier, budget)
    : goOn(deps, input, sofar, earlier, budget));
  const past = conversationOf([...before, own]);
  if (!past) throw new Error('The conversation has lost its card.');
  const news = noteFor(past, input, await projectInstructions(deps, budget.tokens));
  const note = paragraphs([news.note, input.repeating && REPEATING]) || undefined;
  const conversation = note ? { ...past, entries: [...past.entries, { said: note, files: news.files }] } : past;

  const tools = await deps.toolbox.list();
  const hasTools = tools.host.length > 0;
  const hasFiles =
    Boolean(input.attached ?? input.hasProduced) || earlier.turns.some(({ entries }) => filesOf(entries).length > 0);
  const helpers = budget.takesNoTools && !hasTools ? [] : helpersOf(tools, input, hasFiles);
  const steps = [...earlier.turns.flatMap((turn) => turn.steps), ...before, own];
  const withReader = toolsOfStep(tools, step.source, steps, helpers, budget);
  const offersTools = hasTools || helpers.length > 1;

  let shown: Turn[] = [];
  const read = async (reply: Reply, prompt: string): Promise<TurnResult> => {
    const results = await withSeen(deps, latest, shown);
    const { card, start } = own;
    const told = { ...(input.card && own.told), ...news.told };
    const appended: Omit<StoredTurn, 'text' | 'calls'> = {
      ...(input.card && { card, start }),
      results,
      note,
      files: news.files,
      told,
    };
    if (reply.toolCalls?.length) {
      const caller = { metadata, allowed, source: step.source, interactive };
      const entries = [...earlier.turns.flatMap((turn) => turn.entries), ...conversation.entries];
      const { calls, wanted } = await readCalls(deps, reply, tools, caller, turnsIn(entries));
      return {
        turn: await saveTurn(deps.cache, { ...appended, text: reply.text, calls, echo: reply.echo, prompt }),
        calls: wanted,
        remark: toRemark(deps, reply.text),
      };
    }
    const last = {
      ...appended,
      ...(before.length > 0 && { card: undefined }),
      text: deps.redact(reply.text),
      calls: [],
      ...(!reply.cutOff && { echo: reply.echo, prompt }),
    };
    const transcript = await deps.cache.putOrHold(transcriptJson(input.turns, last));
    const parallel = (sofar.start ?? start).parallel || undefined;
    return { outcome: { ...(await toOutcome(deps, reply)), transcript, parallel } };
  };

  return {
    card: { ...own.card, metadata },
    shown: before.length > 0 ? conversation.opening.card : undefined,
    // The list of tools must not change within a conversation, so the reader is there from the start.
    brief: { role: executorRole(input), ask: conversation.opening.ask, tools: offersTools ? toOffers(withReader) : [] },
    earlier: earlier.messages,
    files: conversation.opening.card.attached,
    step: { id: step.id, action: step.action },
    withReader: withReader.length > 0 ? toOffers(withReader) : undefined,
    toolsAreOptional: !hasTools,
    // An answer needs the findings more than it needs room for calls.
    turns: laterMessages(
      deps,
      conversation,
      { budget, attempt, share: hasTools && step.then !== 'answer' ? 0.5 : 0.25 },
      (turns) => {
        shown = turns;
      },
    ),
    live: (text) => text,
    tidy: (reply) => withTextCalls(reply, offersTools ? [...withReader, ...tools.host] : []),
    read,
  };
}

/** One turn of the default executor: the step's outcome, or the calls that the model wants made first. */
export function execute(
  deps: Dependencies,
  input: ExecuteInput,
  attempt: Try,
  signal: AbortSignal,
): Promise<Answered<TurnResult>> {
  return callModel(deps, 'execute', attempt, signal, (budget) => nextTurn(deps, input, attempt, budget));
}

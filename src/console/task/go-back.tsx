import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Rewound } from '../../client/options.js';
import type { RewindPreview } from '../../client/record-reader.js';
import type { Limits } from '../../task/config.js';
import { plural } from '../../util/text.js';
import { describeChanges } from '../../wording/calls.js';
import { ApiError, act, taskPath } from '../api.js';
import { useAction } from '../hooks/action.js';
import { POLL_MS, useLoaded } from '../hooks/loading.js';
import { useStartOnce } from '../hooks/start-once.js';
import { useIsSteady } from '../hooks/window.js';
import { Button, Dialog, formatDuration, Problem, Said } from '../parts/basics.js';
import { Checkbox, Field, Form, LIMIT_LABELS, LIMITS, LimitField, limitsIn, type Values } from '../parts/form.js';
import { useFeed } from './context.js';
import { Effects } from './effects.js';

export interface GoingBack {
  how: 'rewind' | 'fork';
  to: number;
}

interface Props extends GoingBack {
  /** The task's limits as they are now. */
  limits: Limits;
  isWorking: boolean;
  /** With the words that confirm a rewind. */
  onClose(confirmation?: string): void;
}

const FORCE: string = 'Put them back all the same';

function Consequences({ preview, to, isWorking }: { preview: RewindPreview } & Pick<Props, 'to' | 'isWorking'>): VNode {
  const { round, cannotUndo, abandonedEffects, sourceEffects } = preview;
  return (
    <div aria-live="polite">
      {round !== to && <p>It ran together with other steps, so the task goes back to before step {round}.</p>}
      {cannotUndo.length + abandonedEffects.length + sourceEffects.length === 0 && (
        <p>No call on record has changed anything since.</p>
      )}
      {cannotUndo.length > 0 && (
        <>
          <p>Going back does not undo {plural(cannotUndo.length, 'call')} made since:</p>
          <Effects effects={cannotUndo} label="Calls made since" />
        </>
      )}
      {abandonedEffects.length > 0 && (
        <>
          <p>Still standing, from earlier branches: {plural(abandonedEffects.length, 'call')}.</p>
          <Effects effects={abandonedEffects} label="Calls of earlier branches" />
        </>
      )}
      {sourceEffects.length > 0 && (
        <>
          <p>Still standing, from the task that this was forked from: {plural(sourceEffects.length, 'call')}.</p>
          <Effects effects={sourceEffects} label="Calls of its source" />
        </>
      )}
      {isWorking && (
        <p class="quiet">The task is still working, and may do more. To be sure of what it has done, pause it first.</p>
      )}
    </div>
  );
}

function LimitFields({ then, now }: { then: Limits; now: Limits }): VNode {
  const changed = LIMITS.filter((name) => then[name] !== now[name]);
  const show = (name: keyof Limits, limit: number | undefined): string =>
    limit === undefined ? 'none' : name === 'deadline' ? formatDuration(limit * 1000) : limit.toLocaleString('en-US');
  return (
    <details open={changed.length > 0}>
      <summary>Limits</summary>
      {changed.map((name) => (
        <p key={name} class="notice">
          “{LIMIT_LABELS[name]}” was {show(name, then[name])} at that point, and is {show(name, now[name])} now. Going
          back takes the value below; left empty, the earlier one.
        </p>
      ))}
      <div class="fields">
        {LIMITS.map((name) => (
          <LimitField key={name} name={name} value={changed.includes(name) ? now[name] : undefined} hint={then[name]} />
        ))}
      </div>
    </details>
  );
}

function confirmation(to: number, { restored, warnings = [] }: Rewound): string {
  return [
    `Rewound to before step ${to}.`,
    ...(restored ? [`Put back ${plural(restored.length, 'file')}.`] : []),
    ...warnings,
  ].join(' ');
}

/** Rewinds or forks. What it says stays current while it is open. */
export function GoBack({ how, to, limits, isWorking, onClose }: Props): VNode {
  const feed = useFeed();
  const action = useAction();
  const { data: preview, problem } = useLoaded<RewindPreview>(taskPath(feed.id, '/rewind', { to }), {
    everyMs: POLL_MS / 2,
  });
  const once = useStartOnce(`fork ${feed.id} ${to}`, 'Fork');
  const [mayForce, setMayForce] = useState(false);
  const buttons = useRef<HTMLDivElement>(null);
  const isSteady = useIsSteady(buttons);
  const guidance = preview?.guidance.join('\n\n') ?? '';

  const rewind = async (body: object, { restoreFiles, force }: Values): Promise<void> => {
    try {
      const files = restoreFiles && { restoreFiles: true, force: force && true };
      const rewound = await act<Rewound>(taskPath(feed.id, '/rewind'), { ...body, ...files });
      feed.wake();
      onClose(confirmation(preview?.round ?? to, rewound));
    } catch (error) {
      if (!(error instanceof ApiError && error.obstacle)) throw error;
      setMayForce(true);
      throw new Error(`${error.obstacle} To go on, tick “${FORCE}”.`);
    }
  };
  const fork = (body: object): Promise<void> =>
    once.start(body, (id) => act(taskPath(feed.id, '/fork'), { ...body, id }));
  const submit = async (values: Values): Promise<undefined> => {
    // The fields show what an earlier rewind gave here, so they have the last word.
    const { action: instead, steer } = values;
    const isAsGiven = (instead ?? '') === (preview?.action ?? '') && (steer ?? '') === guidance;
    const body = { to, ...(!isAsGiven && { action: instead, steer, afresh: true }), ...limitsIn(values) };
    await (how === 'fork' ? fork(body) : rewind(body, values));
  };
  const files = preview?.files ?? [];
  return (
    <Dialog
      title={how === 'fork' ? `Fork from before step ${to}` : `Rewind to before step ${to}`}
      onClose={() => onClose()}
    >
      {how === 'fork' && <p>A new task goes on from there. This one stays as it is.</p>}
      <Problem text={problem && `What has happened since cannot be read. ${problem}`} />
      {preview ? (
        <Consequences preview={preview} to={to} isWorking={isWorking} />
      ) : (
        !problem && <p class="quiet">Loading…</p>
      )}
      <Form action={action} onSubmit={submit}>
        {files.length > 0 && (
          <div>
            <p>Files changed since: {describeChanges(files, 30)}.</p>
            {how === 'rewind' && <Checkbox name="restoreFiles" label="Put these files back" />}
            {mayForce && <Checkbox name="force" label={FORCE} />}
          </div>
        )}
        {preview && (
          <>
            {(preview.action !== undefined || preview.guidance.length > 0) && (
              <p>An earlier rewind to this step gave what is filled in below. Change it or clear it as you like.</p>
            )}
            <Field label="Do this instead (optional)">
              <textarea name="action" rows={1} defaultValue={preview.action} />
            </Field>
            <Field label="Add guidance (optional)">
              <textarea name="steer" rows={preview.guidance.length + 1} defaultValue={guidance} />
            </Field>
          </>
        )}
        {preview && <LimitFields then={preview.limits} now={limits} />}
        <Said action={action} />
        {once.notice}
        <div class="buttons" ref={buttons}>
          <Button class="primary" inert={!preview || problem !== undefined || action.busy} moving={!isSteady}>
            {how === 'fork' ? 'Fork' : 'Rewind'}
          </Button>
          <Button onClick={() => onClose()}>Close</Button>
        </div>
      </Form>
    </Dialog>
  );
}

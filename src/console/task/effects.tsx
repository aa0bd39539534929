import type { VNode } from 'preact';
import type { PastEffect } from '../../effects/standing.js';
import { plural } from '../../util/text.js';
import { scriptOf } from '../../wording/call-shapes.js';
import { OUTCOMES } from '../../wording/calls.js';
import { Badge, Fold, Time } from '../parts/basics.js';
import { Arguments, gistOf, Lines } from '../parts/text.js';

const LISTED: number = 200;

function linesOf(args: PastEffect['args']): VNode | undefined {
  const script = scriptOf(args);
  return script ? <Lines text={script} /> : undefined;
}

/** Calls that changed something, or may have. */
export function Effects({ effects, label }: { effects: PastEffect[]; label: string }): VNode {
  return (
    <ul class="effects scroll" aria-label={label}>
      {effects.length > LISTED && (
        <li class="quiet">
          {plural(effects.length, 'call')}, of which these are the last {LISTED}:
        </li>
      )}
      {effects.slice(-LISTED).map(({ step, tool, args, at, outcome, edited, filesRestored }, index) => (
        <li key={index}>
          <Fold
            class="entry"
            summary={
              <>
                Step {step}: <code>{tool}</code> {!linesOf(args) && gistOf(args)}{' '}
                {outcome !== 'ok' && <Badge status={OUTCOMES[outcome]} />} {edited && <Badge status="edited" />}{' '}
                {filesRestored && <Badge status="files put back" />}{' '}
                <small class="quiet">
                  <Time at={at} />
                </small>
                {linesOf(args)}
              </>
            }
          >
            <Arguments args={args} />
          </Fold>
        </li>
      ))}
    </ul>
  );
}

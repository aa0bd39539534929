import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { grouped, line, plural } from '../../util/text.js';
import { STATUSES } from '../../wording/batches.js';
import { Badge, Button, Fold } from '../parts/basics.js';
import { Diff, Lines, literal } from '../parts/text.js';
import { cellText, type Row, type Sheet } from './batch-calls.js';

const PAGE: number = 50;
const CELL_CHARS: number = 80;
const AMOUNT: RegExp = /^-?\d+(\.\d+)?$/;
const COLLATOR: Intl.Collator = new Intl.Collator(undefined, { numeric: true });

export interface Ticks {
  has(row: Row): boolean;
  /** Absent once the request is decided. */
  set?(rows: Row[], isTicked: boolean): void;
}

interface Column {
  title: string;
  valueOf(row: Row): unknown;
  render?(row: Row): VNode;
}

function isAmount(value: unknown): boolean {
  return typeof value === 'number' || (typeof value === 'string' && AMOUNT.test(value));
}

/** Amounts come first, by their size. */
function sorted(rows: Row[], column: Column, direction: number): Row[] {
  const keyed = rows.map((row) => {
    const value = column.valueOf(row);
    return { row, amount: isAmount(value) ? Number(value) : undefined, text: cellText(value) };
  });
  keyed.sort((a, b) => {
    if (a.amount === undefined && b.amount === undefined) return direction * COLLATOR.compare(a.text, b.text);
    return a.amount === undefined ? 1 : b.amount === undefined ? -1 : direction * (a.amount - b.amount);
  });
  return keyed.map(({ row }) => row);
}

function Cell({ text, most = CELL_CHARS }: { text: string; most?: number }): VNode {
  if (text.length <= most && !text.includes('\n')) return <>{literal(text)}</>;
  return (
    <Fold summary={literal(line(text, most))}>
      <Lines text={text} />
    </Fold>
  );
}

function Remarks({ row: { note, preview } }: { row: Row }): VNode {
  return (
    <div class="remarks">
      {note && literal(note)}
      {preview && (
        <Fold summary="Preview">
          <Diff text={preview} />
        </Fold>
      )}
    </div>
  );
}

function columnsOf({ rows, columns }: Sheet): Column[] {
  const when = (isWanted: (row: Row) => unknown, column: Column): Column[] => (rows.some(isWanted) ? [column] : []);
  return [
    { title: '#', valueOf: ({ number }) => number },
    ...when(({ status }) => status !== 'proposed', {
      title: 'Status',
      valueOf: ({ status }) => STATUSES[status],
      render: ({ status }) => <Badge status={STATUSES[status]} />,
    }),
    ...when(({ tool }) => tool !== rows[0]?.tool, { title: 'Tool', valueOf: ({ tool }) => tool }),
    ...columns.map((path): Column => ({ title: literal(path), valueOf: ({ cells }) => cells.get(path) })),
    ...when(({ result }) => result, { title: 'Result', valueOf: ({ result }) => result }),
    ...when(({ note, preview }) => note ?? preview, {
      title: 'Note',
      valueOf: ({ note }) => note,
      render: (row) => <Remarks row={row} />,
    }),
  ];
}

/** One tick for all the calls that are found, on any page. It never ticks a repeat, unless nothing else is found. */
function TickAll({ rows, ticks, isRepeats }: { rows: Row[]; ticks: Ticks; isRepeats: boolean }): VNode {
  const covered = isRepeats ? rows : rows.filter((row) => row.status === 'proposed' || ticks.has(row));
  const count = covered.filter(ticks.has).length;
  return (
    <input
      type="checkbox"
      aria-label={`All ${plural(covered.length, 'call')} that are found`}
      checked={count > 0 && count === covered.length}
      indeterminate={count > 0 && count < covered.length}
      disabled={!ticks.set || covered.length === 0}
      onChange={(event) => ticks.set?.(covered, event.currentTarget.checked)}
    />
  );
}

/** The calls of a batch, to search and to sort. */
export function BatchTable({ sheet, ticks }: { sheet: Sheet; ticks?: Ticks }): VNode {
  const [search, setSearch] = useState('');
  const [only, setOnly] = useState('');
  const [sort, setSort] = useState({ column: 0, direction: 1 });
  const [wantedPage, setPage] = useState(0);
  const columns = useMemo(() => columnsOf(sheet), [sheet]);
  const statuses = useMemo(() => [...new Set(sheet.rows.map(({ status }) => status))], [sheet]);
  const ordered = useMemo(() => {
    const column = columns[sort.column];
    return column ? sorted(sheet.rows, column, sort.direction) : sheet.rows;
  }, [sheet, sort]);
  // A row stays in view while it is being ticked.
  const found = useMemo(() => {
    const words = search.toLowerCase().split(/\s+/);
    const isOfKind = (row: Row): boolean => (only === 'unticked' ? !ticks?.has(row) : !only || row.status === only);
    return ordered.filter((row) => isOfKind(row) && words.every((word) => row.words.includes(word)));
  }, [ordered, search, only]);
  const last = Math.max(0, Math.ceil(found.length / PAGE) - 1);
  const page = Math.min(wantedPage, last);
  const fromTheTop = <T,>(set: (value: T) => void, value: T): void => {
    set(value);
    setPage(0);
  };
  return (
    // The card around it takes any other input for a draft of its decision.
    <div class="batch" onInput={(event) => event.stopPropagation()}>
      <search class="inline">
        <input
          type="search"
          aria-label="Search the calls"
          placeholder="Search the calls"
          value={search}
          onInput={(event) => fromTheTop(setSearch, event.currentTarget.value)}
        />
        <select aria-label="Show" value={only} onChange={(event) => fromTheTop(setOnly, event.currentTarget.value)}>
          <option value="">All</option>
          {ticks && <option value="unticked">not ticked</option>}
          {statuses.map((status) => (
            <option key={status} value={status}>
              {STATUSES[status]}
            </option>
          ))}
        </select>
      </search>
      <div class="calls" key={page} style={{ height: `${Math.min(11, sheet.rows.length + 1) * 2.6}rem` }}>
        <table aria-label="Calls">
          <thead>
            <tr>
              {ticks && (
                <th>
                  <TickAll rows={found} ticks={ticks} isRepeats={only !== '' && only !== 'unticked'} />
                </th>
              )}
              {columns.map(({ title, valueOf: value }, column) => {
                const direction = column === sort.column ? sort.direction : 0;
                return (
                  <th
                    key={column}
                    class={sheet.rows[0] && isAmount(value(sheet.rows[0])) ? 'end' : undefined}
                    aria-sort={direction === 0 ? undefined : direction > 0 ? 'ascending' : 'descending'}
                  >
                    <Button class="plain" onClick={() => fromTheTop(setSort, { column, direction: -direction || 1 })}>
                      {title}
                    </Button>
                  </th>
                );
              })}
            </tr>
          </thead>
          <tbody>
            {found.slice(page * PAGE, (page + 1) * PAGE).map((row) => (
              <tr key={row.number} class={ticks && !ticks.has(row) ? 'quiet' : undefined}>
                {ticks && (
                  <th>
                    <input
                      type="checkbox"
                      aria-label={`Call ${row.number}`}
                      checked={ticks.has(row)}
                      disabled={!ticks.set}
                      onChange={(event) => ticks.set?.([row], event.currentTarget.checked)}
                    />
                  </th>
                )}
                {columns.map(({ valueOf: value, render }, column) => (
                  <td key={column} class={isAmount(value(row)) ? 'end' : undefined}>
                    {render?.(row) ?? <Cell text={cellText(value(row))} />}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <p class="pages small">
        <span role="status">
          {found.length === 0
            ? 'No call is found.'
            : `${grouped(page * PAGE + 1)} to ${grouped(Math.min(found.length, (page + 1) * PAGE))} of ${grouped(found.length)}`}
        </span>
        <Button inert={page === 0} onClick={() => setPage(page - 1)}>
          Previous
        </Button>
        <Button inert={page === last} onClick={() => setPage(page + 1)}>
          Next
        </Button>
      </p>
    </div>
  );
}

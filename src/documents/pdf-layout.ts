/** A piece of text as a PDF draws it. */
export interface Drawn {
  str: string;
  transform: number[];
  width: number;
}

/** Where a piece is, along its own direction of writing and across it. */
interface Placed extends Drawn {
  x: number;
  y: number;
  size: number;
}

/** The width of a character, for putting a table's cells under each other. */
const POINTS_A_COLUMN: number = 5;
const MAX_COLUMN: number = 240;

/** Text that is written in one direction, such as a page that lies on its side or a stamp, is laid out together. */
function byDirection(pieces: Drawn[]): Placed[][] {
  const groups = new Map<number, Placed[]>();
  for (const piece of pieces) {
    const [a = 1, b = 0, c = 0, d = 1, e = 0, f = 0] = piece.transform;
    const angle = Math.atan2(b, a);
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    const key = (Math.round((angle * 18) / Math.PI) + 36) % 36;
    const group = groups.get(key) ?? [];
    group.push({ ...piece, x: e * cos + f * sin, y: f * cos - e * sin, size: Math.hypot(c, d) });
    groups.set(key, group);
  }
  return [...groups.values()].sort((a, b) => b.length - a.length);
}

function toRows(pieces: Placed[]): Placed[][] {
  const rows: Placed[][] = [];
  for (const piece of pieces.toSorted((a, b) => b.y - a.y)) {
    const row = rows.at(-1);
    const [first] = row ?? [];
    if (first && first.y - piece.y < Math.max(first.size, piece.size) / 2) row?.push(piece);
    else rows.push([piece]);
  }
  return rows;
}

function toLine(row: Placed[], margin: number): string {
  let [line, end, base] = ['', margin, row[0]?.y ?? 0];
  for (const { str, x, y, width, size } of row.toSorted((a, b) => a.x - b.x)) {
    const gap = x - end;
    if (gap > 2 * POINTS_A_COLUMN)
      line = `${line}${line && ' '} `.padEnd(Math.min(MAX_COLUMN, (x - margin) / POINTS_A_COLUMN));
    // A raised digit, or one that is drawn over others, must not read as part of the number before it.
    else if (line && (gap > size / 8 || gap < -size / 2 || Math.abs(y - base) > size / 5)) line += ' ';
    line += str;
    [end, base] = [x + width, y];
  }
  return line.trimEnd();
}

/** A page's lines, by where their text stands. A PDF may draw it in any order, such as a table by its columns. */
export function layOut(pieces: Drawn[]): string[] {
  return byDirection(pieces.filter(({ str }) => str.trim())).flatMap((group) => {
    const margin = group.reduce((least, { x }) => Math.min(least, x), Number.POSITIVE_INFINITY);
    return toRows(group).map((row) => toLine(row, margin));
  });
}

import { parse } from '../../src/documents/parse.js';
import { Tally } from '../../src/task/batches.js';
import { xlsx } from '../support/documents.js';

async function read(content, options = {}) {
  const { json, notes } = (await parse(Buffer.from(content), { table: options })).table;
  const { columns, rows } = JSON.parse(json);
  const named = (row) => Object.fromEntries(columns.map((name, at) => [name, row[at] ?? '']));
  return { rows: columns ? rows.map(named) : rows, notes: notes.join(' ') };
}

const ROWS = [
  { Nr: '007', Name: 'Müller', Sum: '1.234,50' },
  { Nr: '8', Name: 'A; "B"', Sum: '2,00' },
];
const CLEAN = 'Nr;Name;Sum\n007;Müller;1.234,50\n8;"A; ""B""";2,00\n';
const CELLS = [Object.keys(ROWS[0]), ...ROWS.map(Object.values)];

test.each([
  ['semicolons', CLEAN],
  ['commas', 'Nr,Name,Sum\n007,Müller,"1.234,50"\n8,"A; ""B""","2,00"'],
  ['tabs in UTF-16', Buffer.from(`\ufeff${CELLS.map((row) => row.join('\t')).join('\r\n')}`, 'utf16le')],
  ['Windows-1252', Buffer.from(CLEAN.replaceAll('\n', '\r\n'), 'latin1')],
  ['a title and empty rows', `Payables, March\n\n;;\n${CLEAN.replace('\n8', '\n;;\n\n8')}`],
  ['labelled values above it', `Month;March\nBy;Accounts\n${CLEAN}`],
  ["Excel's sep= and padded names", `sep=;\n${CLEAN.replace('Name', ' Name ')}`],
  ['a header on each page', CLEAN.replace('\n8', '\nNr;Name;Sum\n8')],
  ['JSON', JSON.stringify({ total: 2, items: ROWS })],
  ['JSON Lines', ROWS.map((row) => JSON.stringify(row)).join('\r\n\r\n')],
  [
    'a workbook',
    xlsx({ Empty: [], March: [['Payables'], [], CELLS[0], [[7, '000'], ...CELLS[1].slice(1)], CELLS[2]] }),
  ],
])('a table with %s gives its values as they are written', async (_, content) => {
  expect((await read(content)).rows).toEqual(ROWS);
});

test.each([
  ['a,b\n1,2\n3,4\n5,6,7\n', /3 cells in row 4.*must be in quotes/],
  ['a,b\nc,d,e\nf,g\nh,i\n', /3 cells in row 2/],
  ['a,b\n1,"2\n3,4\n', /quote in row 2/],
  ['{"a":1}\n{"a":\n', /not valid JSON in line 2/],
  ['{"a":[{}],"b":[{}]}', /several lists \(a, b\)/],
])('%j is refused with its cause', async (content, why) => {
  await expect(read(content)).rejects.toThrow(why);
});

test('what is passed over or doubtful is said, and no long number is rounded', async () => {
  expect((await read(`Payables\n${CLEAN}`)).notes).toContain('above the header in row 2: "Payables"');
  expect((await read(`${CLEAN}Total;;1.236,50`)).notes).toContain('looks like a total');
  expect((await read('1,2\n3,4\n')).notes).toContain('looks like data');
  expect((await read('1,2\n', { header: 0 })).rows).toEqual([{ 'column 1': '1', 'column 2': '2' }]);
  expect((await read('a,a\n1,2\n')).rows).toEqual([{ a: '1', 'a 2': '2' }]);
  expect((await read('[{"id":12345678901234567890}]')).rows).toEqual([{ id: '12345678901234567890' }]);
});

test('a tally sums amounts without rounding errors, also as text, and no ids', () => {
  const tally = new Tally();
  for (const amount of [0.1, 0.2]) tally.add({ tool: 'pay', args: { amount, to: { fee: '1.50', account: '4711' } } });
  expect(tally.result[0].figures).toEqual([
    { name: 'amount', sum: 0.3, min: 0.1, max: 0.2 },
    { name: 'to.fee', sum: 3, min: 1.5, max: 1.5 },
  ]);
});

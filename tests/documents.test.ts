import sharp from 'sharp';
import { workspaceTools } from '../src/index.js';
import { docx, formPdf, lockedPdf, pdf, pdfBomb, png, rawPdf, withParts, xlsx } from './support/documents.js';
import { folder } from './support/harness.js';
import { longTest } from './support/long.js';

/** The workspace's read_file on one file. */
function read(name, data, args = {}) {
  const tool = workspaceTools(folder({ [name]: data }), {}).find((one) => one.name === 'read_file');
  return tool.run({ path: name, ...args }, { signal: AbortSignal.timeout(100_000) });
}
const textOf = async (...given) => (await read(...given)).text;

describe('a PDF', () => {
  const pages = (count) => pdf(...Array.from({ length: count }, (_, index) => `Clause ${index + 1}`));

  test('is read by page, with cells under their headings, and comes along as it is', async () => {
    const data = pdf('Item\tQty\tPrice\nBolt\t\t3.00', '');
    const { text, notes } = await read('a.pdf', data);
    const [, , head, row] = text.split('\n');
    expect(row.indexOf('3.00')).toBe(head.indexOf('Price'));
    expect(text).toMatch(/PDF of 2 pages[\s\S]*--- Page 2 ---\n\(This page has no text/);
    expect(data.equals(notes.shown.data)).toBe(true);
    expect(await textOf('form.pdf', formPdf('IBAN', 'DE02 1203'))).toContain('Form field IBAN: DE02 1203');
  });

  test.each([
    ['upright', (x, y) => `1 0 0 1 ${x} ${y}`],
    ['on its side', (x, y) => `0 1 -1 0 ${595 - y} ${x}`],
  ])('has its rows and columns when it is drawn column by column, %s', async (_, at) => {
    const cells = [
      ['Item', 50, 500],
      ['Bolts', 50, 480],
      ['Debit', 200, 500],
      ['Credit', 300, 500],
      ['10.00', 300, 480],
    ];
    const drawn = cells.map(([text, x, y]) => `BT /F 11 Tf ${at(x, y)} Tm (${text}) Tj ET`).join('\n');
    const [, , head, row] = (await textOf('a.pdf', rawPdf(drawn))).split('\n');
    expect([row.indexOf('Bolts'), row.indexOf('10.00')]).toEqual([0, head.indexOf('Credit')]);
  });

  test('has what was written on it later, may follow a stray line, and is refused when its last edit is cut', async () => {
    const noted = rawPdf('', '/Annots [<< /Subtype /FreeText /Contents (Now 900) /Rect [0 0 90 20] >>]');
    expect(await textOf('a.pdf', noted)).toContain('Annotation (FreeText): Now 900');
    expect(await textOf('a.pdf', Buffer.concat([Buffer.from('Warning: x\n'), pdf('Total')]))).toMatch(/---\nTotal/);
    await expect(read('a.pdf', Buffer.concat([pdf('Old'), Buffer.from('5 0 obj\n<<')]))).rejects.toThrow('cut short');
  });

  test('that is long is text, until some pages are named, which then are a PDF of their own', async () => {
    const whole = await read('long.pdf', pages(30));
    expect(whole.text).toMatch(/give up to 20 as "pages"[\s\S]*Clause 30/);
    expect(whole.notes.shown).toBeUndefined();
    const some = await read('long.pdf', pages(30), { pages: '3, 29-' });
    expect(some.text.match(/Clause \d+/g)).toEqual(['Clause 3', 'Clause 29', 'Clause 30']);
    expect(await textOf('some.pdf', some.notes.shown.data)).toMatch(/PDF of 3 pages[\s\S]*Page 2 ---\nClause 29/);
    await expect(read('long.pdf', pages(30), { pages: 31 })).rejects.toThrow('long.pdf has 30 pages.');
  });
});

describe('a workbook', () => {
  test('has its dates and numbers as they are shown', async () => {
    const cells = [
      [[1234.5, '#,##0.00'], '1,234.50'],
      [[-1234.5, '#,##0.00_);[Red](#,##0.00)'], '(1,234.50)'],
      [[1234.5, '#,##0.00\\ "€"'], '1,234.50 €'],
      [[-5, '0.00;[Red]0.00'], '-5.00'],
      [[12, ';;;'], '12'],
      [[1234.5, '#,##0.00 [$€-407]'], '1,234.50 €'],
      [[7, '000'], '007'],
      [[0.125, '0.0%'], '12.5%'],
      [[46_082, 'dd.mm.yyyy'], '01.03.2026'],
      [[46_082.5, 'd mmm yy h:mm AM/PM'], '1 Mar 26 12:00 PM'],
      [[46_082, 14], '2026-03-01'],
      [[1.5, '[h]:mm'], '36:00'],
      [0.1 + 0.2, '0.3'],
      [123_456_789_012_345, '123456789012345'],
      ['a\tb\nc', 'a b ⏎ c'],
      [{ formula: 'A1*2', value: 2469 }, '2469'],
      [{ formula: 'A1*3' }, '=A1*3'],
    ];
    const text = await textOf('a.xlsx', xlsx({ One: cells.map(([cell]) => [cell]) }));
    expect(text.split('\n').slice(3)).toEqual(cells.map(([, shown], index) => `${index + 1}\t${shown}`));
    const fromAMac = xlsx(
      {
        One: [
          [
            [44_620, 'yyyy-mm-dd'],
            [1.5, '[h]:mm'],
          ],
        ],
      },
      { is1904: true },
    );
    expect(await textOf('mac.xlsx', fromAMac)).toContain('1\t2026-03-01\t36:00');
  });

  test('may have a sheet that is a chart, a hidden column, and a format in its last cell', async () => {
    const data = withParts(xlsx({ Chart: [], Data: [['a', 'b']] }), {
      'xl/_rels/workbook.xml.rels': (xml) => xml.replace('/worksheet"', '/chartsheet"'),
      'xl/worksheets/sheet1.xml': (xml) =>
        xml
          .replace('<sheetData>', '<cols><col min="2" max="2" hidden="1"/></cols>$&')
          .replace('</sheetData>', '<row r="1048576"><c r="Z1048576" s="0"/></row>$&'),
    });
    expect(await textOf('a.xlsx', data)).toMatch(/row\tA\tB \(hidden\)\n1\ta\tb$/);
  });

  test('is read by sheet, and keeps the place of each cell', async () => {
    const data = xlsx({ March: [['x']], April: [['Title'], [], [null, 'b', null, 'd']] });
    const text = await textOf('a.xlsx', data, { sheet: 'april' });
    expect(text).toContain('Sheets: "March" (1 row), "April" (2 rows)');
    expect(text).toMatch(/row\tA\tB\tC\tD\n1\tTitle\n3\t\tb\t\td$/);
    expect(text).not.toContain('\tx');
    await expect(read('a.xlsx', data, { sheet: 'May' })).rejects.toThrow('no sheet "May". It has: "March", "April".');
  });
});

test('a Word document is text, with its tables and its footer', async () => {
  const data = docx(
    [
      'Smith & Sons <Ltd>',
      [
        ['Net', '30 days'],
        ['', '2%'],
      ],
    ],
    'IBAN DE02 & BIC',
  );
  expect(await textOf('a.docx', data)).toBe(
    '(a.docx is a Word document.)\nSmith & Sons <Ltd>\n| Net | 30 days |\n|  | 2% |\n[footer: IBAN DE02 & BIC]',
  );
});

test("a Word document's figures keep their meaning", async () => {
  const run = (text, style = '') => `<w:r><w:rPr>${style}</w:rPr><w:t>${text}</w:t></w:r>`;
  const cell = (text, merge = '') => `<w:tc><w:tcPr>${merge}</w:tcPr><w:p>${run(text)}</w:p></w:tc>`;
  const lines = [
    [`<w:fldSimple w:instr="MERGEFIELD Due">${run('4,500')}</w:fldSimple>`, '4,500'],
    [run('100', '<w:strike/>') + run('80'), '[struck out: 100]80'],
    [run('10') + run('2', '<w:vertAlign w:val="superscript"/>'), '10^2'],
    [`${run('12')}<w:r><w:ptab/></w:r>${run('34', '<w:vanish/>')}`, '12\t[hidden: 34]'],
  ];
  const rows = [cell('Acme', '<w:vMerge w:val="restart"/>') + cell('1'), cell('', '<w:vMerge/>') + cell('2')];
  const table = `<w:tbl>${rows.map((row) => `<w:tr>${row}</w:tr>`).join('')}</w:tbl>`;
  const text = await textOf('a.docx', docx([...lines.map(([xml]) => ({ xml: `<w:p>${xml}</w:p>` })), { xml: table }]));
  expect(text.split('\n').slice(1)).toEqual([...lines.map(([, shown]) => shown), '| Acme | 1 |', '| Acme | 2 |']);
});

test('a file that is not what its name says is read as what it is, and the model is told', async () => {
  expect(await textOf('a.pdf', png())).toContain('a.pdf is named as a PDF, but it is a picture of 40 × 30 pixels.');
  expect(await textOf('a.xlsx', 'a;b\n')).toBe('(a.xlsx is named as a workbook, but it is plain text.)\na;b\n');
  expect(await textOf('a.jpg', png())).toBe('(a.jpg is a picture of 40 × 30 pixels.)');
});

test('what cannot be read says why', async () => {
  const half = (data) => data.subarray(0, data.length / 2);
  const container = Buffer.concat([Buffer.from('d0cf11e0a1b11ae1', 'hex'), Buffer.alloc(600)]);
  const vast = await sharp({ create: { width: 16_000, height: 16_000, channels: 3, background: 'white' } })
    .jpeg({ optimiseCoding: false })
    .toBuffer();
  for (const [name, data, why] of [
    ['a.pdf', half(pdf('a', 'b')), 'is a PDF that is damaged or cut short'],
    ['a.pdf', lockedPdf(), 'is locked by a password'],
    ['a.xlsx', Buffer.concat([container, Buffer.from('EncryptedPackage\0', 'utf16le')]), 'is locked by a password'],
    ['a.xlsx', half(xlsx({ One: [['x']] })), /damaged/],
    ['a.docx', half(docx(['x'])), /damaged/],
    ['a.png', half(png()), 'is a picture that is damaged'],
    ['a.jpg', vast, 'has 16,000 × 16,000 pixels, and the limit is 250 million'],
    ['a.heic', Buffer.from('\0\0\0\x18ftypheic\0\0\0\0mif1heic'), 'Save it as JPEG'],
    ['a.xlsx', xlsx({ One: [] }, { padding: ' '.repeat(25_000_000) }), /unpacks from \d+ KB to 25 MB/],
  ])
    await expect(read(name, data)).rejects.toThrow(why);
});

longTest('a file that needs memory without end is stopped, and the next is read', async () => {
  await expect(read('bomb.pdf', pdfBomb())).rejects.toThrow(/bomb.pdf (needs over 1500 MB of memory|takes over 60 s)/);
  expect(await textOf('a.pdf', pdf('fine'))).toContain('fine');
});

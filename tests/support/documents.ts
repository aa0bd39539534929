import { randomBytes } from 'node:crypto';
import { crc32, deflateSync } from 'node:zlib';
import { unzipSync, zipSync } from 'fflate';

/* Small documents, written out by hand, so that no reader is tested against its own writer. */

function pdfOf(streams, { trailer = '', page = '' } = {}) {
  const kids = streams.map((_, index) => `${4 + 2 * index} 0 R`).join(' ');
  const objects = [
    '<< /Type /Catalog /Pages 2 0 R >>',
    `<< /Type /Pages /Kids [${kids}] /Count ${streams.length} >>`,
    '<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>',
    ...streams.flatMap(({ data, filter = '' }, index) => [
      `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /F 3 0 R >> >> /Contents ${5 + 2 * index} 0 R ${page} >>`,
      `<< /Length ${data.length} ${filter} >>\nstream\n${data}\nendstream`,
    ]),
  ];
  let text = '%PDF-1.4\n';
  const offsets = objects.map((object, index) => {
    const offset = text.length;
    text += `${index + 1} 0 obj\n${object}\nendobj\n`;
    return `${String(offset).padStart(10, '0')} 00000 n \n`;
  });
  const size = objects.length + 1;
  const end = `trailer\n<< /Size ${size} /Root 1 0 R ${trailer} >>\nstartxref\n${text.length}\n%%EOF\n`;
  return Buffer.from(`${text}xref\n0 ${size}\n0000000000 65535 f \n${offsets.join('')}${end}`, 'latin1');
}

/** Each page is lines, in which a tab moves on to the next column. */
function drawn(page) {
  const cells = page
    .split('\n')
    .flatMap((line, row) =>
      line.split('\t').map((cell, column) => `BT /F 11 Tf ${60 + 120 * column} ${780 - 16 * row} Td (${cell}) Tj ET`),
    );
  return { data: cells.join('\n') };
}

export const pdf = (...pages) => pdfOf(pages.map(drawn));

/** One page, of these operators and with these entries. */
export const rawPdf = (data, page = '') => pdfOf([{ data }], { page });

export const formPdf = (name, value) =>
  pdfOf([drawn('Form')], {
    page: `/Annots [<< /Subtype /Widget /FT /Tx /T (${name}) /V (${value}) /Rect [0 0 90 20] >>]`,
  });

export const lockedPdf = () =>
  pdfOf([drawn('secret')], {
    trailer: `/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <${'ab'.repeat(32)}> /U <${'cd'.repeat(32)}> >>`,
  });

/** A few KB that unpack, twice over, to 3 GB. */
export function pdfBomb() {
  const blanks = deflateSync(Buffer.alloc(30_000_000, ' '), { finishFlush: 3 });
  const stream = Buffer.concat([blanks, ...Array(99).fill(blanks.subarray(2))]);
  return pdfOf([{ data: deflateSync(stream).toString('latin1'), filter: '/Filter [/FlateDecode /FlateDecode]' }]);
}

const XML = 'http://schemas.openxmlformats.org';
const escaped = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const relations = (...targets) =>
  `<Relationships xmlns="${XML}/package/2006/relationships">${targets.map(([type, target], index) => `<Relationship Id="r${index}" Type="${XML}/officeDocument/2006/relationships/${type}" Target="${target}"/>`).join('')}</Relationships>`;

function officeFile(main, type, parts) {
  const types = `<Types xmlns="${XML}/package/2006/content-types"><Override PartName="/${main}" ContentType="application/vnd.openxmlformats-officedocument.${type}.main+xml"/></Types>`;
  const all = { '[Content_Types].xml': types, '_rels/.rels': relations(['officeDocument', main]), ...parts };
  return Buffer.from(zipSync(Object.fromEntries(Object.entries(all).map(([name, text]) => [name, Buffer.from(text)]))));
}

/** Sheets by name, as rows. A cell is text, a number, `[number, format]` or `{ formula, value }`. A format may be a built-in's id. */
export function xlsx(sheets, { is1904 = false, padding = '' } = {}) {
  const formats = [0];
  const cell = (given, place) => {
    if (typeof given === 'string') return `<c r="${place}" t="inlineStr"><is><t>${escaped(given)}</t></is></c>`;
    if (given.formula)
      return `<c r="${place}"><f>${given.formula}</f>${given.value === undefined ? '' : `<v>${given.value}</v>`}</c>`;
    const [value, format] = [given].flat();
    return `<c r="${place}" s="${format ? formats.push(format) - 1 : 0}"><v>${value}</v></c>`;
  };
  const row = (cells, index) =>
    `<row r="${index + 1}">${cells.map((one, column) => (one === null ? '' : cell(one, String.fromCharCode(65 + column) + (index + 1)))).join('')}</row>`;
  const names = Object.keys(sheets);
  const space = `xmlns="${XML}/spreadsheetml/2006/main" xmlns:r="${XML}/officeDocument/2006/relationships"`;
  const parts = names.map((name, index) => [
    `xl/worksheets/sheet${index}.xml`,
    `<worksheet ${space}><sheetData>${sheets[name].map(row).join('')}</sheetData>${padding}</worksheet>`,
  ]);
  const idOf = (format, index) => (typeof format === 'number' ? format : 164 + index);
  const own = formats.map((format, index) =>
    typeof format === 'string'
      ? `<numFmt numFmtId="${164 + index}" formatCode="${format.replaceAll('"', '&quot;')}"/>`
      : '',
  );
  return officeFile('xl/workbook.xml', 'spreadsheetml.sheet', {
    'xl/workbook.xml': `<workbook ${space}><workbookPr date1904="${Number(is1904)}"/><sheets>${names.map((name, index) => `<sheet name="${name}" sheetId="${index + 1}" r:id="r${index}"/>`).join('')}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': relations(...names.map((_, index) => ['worksheet', `worksheets/sheet${index}.xml`]), [
      'styles',
      'styles.xml',
    ]),
    'xl/styles.xml': `<styleSheet ${space}><numFmts>${own.join('')}</numFmts><cellXfs>${formats.map((format, index) => `<xf numFmtId="${idOf(format, index)}" applyNumberFormat="1"/>`).join('')}</cellXfs></styleSheet>`,
    ...Object.fromEntries(parts),
  });
}

/** Each block is a paragraph's text, a table's rows, or `{ xml }`. */
export function docx(blocks, footer = '') {
  const paragraph = (text) => `<w:p><w:r><w:t>${escaped(text)}</w:t></w:r></w:p>`;
  const table = (rows) =>
    `<w:tbl>${rows.map((cells) => `<w:tr>${cells.map((one) => `<w:tc>${paragraph(one)}</w:tc>`).join('')}</w:tr>`).join('')}</w:tbl>`;
  const space = `xmlns:w="${XML}/wordprocessingml/2006/main"`;
  return officeFile('word/document.xml', 'wordprocessingml.document', {
    'word/document.xml': `<w:document ${space}><w:body>${blocks.map((one) => (Array.isArray(one) ? table(one) : (one.xml ?? paragraph(one)))).join('')}</w:body></w:document>`,
    'word/footer1.xml': `<w:ftr ${space}>${paragraph(footer)}</w:ftr>`,
  });
}

/** An Office file with some parts changed or added, each by a function of its text. */
export function withParts(data, changes) {
  const parts = unzipSync(data);
  for (const [name, change] of Object.entries(changes))
    parts[name] = Buffer.from(change(Buffer.from(parts[name] ?? '').toString()));
  return Buffer.from(zipSync(parts));
}

/** A PNG of noise, so that no two are alike and none can be packed. */
export function png(width = 40, height = 30) {
  const chunk = (type, data) => {
    const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
    bytes.writeUInt32BE(data.length);
    bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
    return bytes;
  };
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 2, 0, 0, 0]);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  const rows = Buffer.concat(
    Array.from({ length: height }, () => Buffer.concat([Buffer.alloc(1), randomBytes(3 * width)])),
  );
  const chunks = [
    chunk('IHDR', header),
    chunk('IDAT', deflateSync(rows, { level: 0 })),
    chunk('IEND', Buffer.alloc(0)),
  ];
  return Buffer.concat([Buffer.from('89504e470d0a1a0a', 'hex'), ...chunks]);
}

/** Two invoices, a photo of a third, and the workbook to match them to. */
export const invoices = () => ({
  'invoice-1041.pdf': pdf('Invoice 1041\nTotal\t1,250.00'),
  'invoice-1042.pdf': pdf('Invoice 1042', 'Total\t310.50'),
  'receipt.png': png(400, 300),
  'payables.xlsx': xlsx({
    March: [
      ['Invoice', 'Due', 'Amount'],
      [1041, [46_082, 'dd.mm.yyyy'], [1250, '#,##0.00']],
      [1042, [46_090, 'dd.mm.yyyy'], [301.5, '#,##0.00']],
    ],
  }),
});

export const asFiles = (byName) => Object.entries(byName).map(([name, data]) => ({ name, data }));
/** The files that a model's request has, in order. */
export const filesIn = ({ messages }) => messages.flatMap(({ files = [] }) => files);

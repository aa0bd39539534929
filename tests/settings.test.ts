// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a .env refers to variables in this form
import { readDotenv } from '../src/settings/env.js';
import { tlsOf } from '../src/temporal/target.js';
import { cli } from './support/cli.js';
import { folder } from './support/harness.js';

const read = (content) => readDotenv(folder({ '.env': content }), { REAL: 'm 1' });
const CLEAN = 'TASK_AGENT_OPENAI_MODEL="m 1"\nOPENAI_API_KEY=k\nPATH=/evil\n';

test.each([
  ['nothing odd', CLEAN],
  ['a BOM and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
  [
    'comments, export, spaces, a reference and other letter case',
    '# mine\nexport task_agent_openai_model = ${REAL} # why\nOPENAI_API_KEY=k',
  ],
  ["somebody else's line in another encoding", Buffer.from(`# café\nnot ours at all\n${CLEAN}`, 'latin1')],
])('a .env with %s gives our variables and no others', (_, content) => {
  expect(read(content)).toEqual({ TASK_AGENT_OPENAI_MODEL: 'm 1', OPENAI_API_KEY: 'k' });
});

test.each([
  ['set OPENAI_API_KEY=k', /Line 1.*Write it as OPENAI_API_KEY=value/],
  ['\nOPENAI_API_KEY="k', /Line 2.*never closed/],
  ['OPENAI_API_KEY=ab#cd', /Put the value in quotes/],
  ['OPENAI_API_KEY=${NOPE}', /NOPE, which is not set/],
])('a .env that says %j names the cause', (content, message) => expect(() => read(content)).toThrow(message));

test('a schema file in UTF-16, with comments and a trailing comma, reads like a clean one', async () => {
  const schema = '\ufeff// the shape\r\n{"type": "object", "properties": {"n": {"const": "é"},},}';
  const ran = await cli(['run', 'goal', '--llm', 'fake', '--json', '--output-schema', 's.json'], {
    cwd: folder({ 's.json': Buffer.from(schema, 'utf16le') }),
  });
  expect(ran.json().output).toEqual({ n: 'é' });
});

test('an API key or a certificate turns TLS on, unless it is turned off', () => {
  expect([{}, { TEMPORAL_API_KEY: 'k' }, { TEMPORAL_API_KEY: 'k', TEMPORAL_TLS: 'false' }].map(tlsOf)).toEqual([
    false,
    true,
    false,
  ]);
  expect(
    tlsOf({ TEMPORAL_TLS_CLIENT_CERT_DATA: 'c', TEMPORAL_TLS_CLIENT_KEY_DATA: 'k' }).clientCertPair.crt.toString(),
  ).toBe('c');
  expect(() => tlsOf({ TEMPORAL_TLS_CLIENT_CERT_DATA: 'c' })).toThrow('needs both');
});

/**
 * Runs in QuickJS before a script, and gives it all that it has. `host` passes only text, so no object of Node's is ever in
 * there. It gives the function that runs the script's own.
 */
export const PRELUDE: string = `(host) => {
  const { parse, stringify } = JSON;
  const strictly = (key, value) => {
    if (typeof value === 'number' && !Number.isFinite(value)) throw new TypeError('"' + key + '" is ' + value + '. Convert that value with more care.');
    if (value instanceof Promise) throw new TypeError('"' + key + '" is a promise. Await it.');
    return value;
  };
  const leniently = (_, value) =>
    value instanceof Map ? Object.fromEntries(value) : value instanceof Set ? [...value] : typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value)) || value instanceof Error ? String(value) : value;
  const show = (value) => (typeof value === 'string' ? value : (stringify(value, leniently) ?? ''));
  const argsOf = (what, args = {}) => {
    if (typeof args !== 'object' || args === null || Array.isArray(args)) throw new TypeError(what + ' needs its arguments as one object.');
    try {
      return stringify(args, strictly);
    } catch (error) {
      throw new TypeError(what + ': ' + error.message);
    }
  };
  const opened = (text, failure) => {
    const reply = parse(text);
    if ('error' in reply) throw Object.assign(failure, { message: reply.error });
    return reply.value;
  };

  const waiting = new Map();
  const callTool = (name, args) => {
    // Made here, so that it has the line of the call.
    const failure = new Error();
    return new Promise((resolve) => waiting.set(host('tool', name, argsOf('tools.' + name, args)), resolve)).then((text) => opened(text, failure));
  };
  globalThis.tools = new Proxy({}, { get: (_, name) => (typeof name === 'string' && name !== 'then' ? (args) => callTool(name, args) : undefined) });
  globalThis.table = (path, options) => {
    const { columns, rows } = opened(host('table', String(path), argsOf('table', options)), new Error());
    if (columns) for (let at = 0; at < rows.length; at++) rows[at] = Object.fromEntries(columns.map((name, column) => [name, rows[at][column] ?? '']));
    return rows;
  };
  let proposed = 0;
  globalThis.propose = (name, args) => {
    if (typeof name !== 'string') throw new TypeError("propose needs a tool's name, as text.");
    host('propose', name, argsOf('Call ' + (proposed + 1), args));
    proposed++;
  };
  const log = (...values) => void host('log', values.map(show).join(' '), '');
  globalThis.console = { log, info: log, warn: log, error: log };

  return {
    run: async (script) => show(await script()),
    reply(id, text) {
      waiting.get(id)(text);
      waiting.delete(id);
    },
  };
}`;

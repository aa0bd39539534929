/** What each `*` of a pattern stands for in a text, the earlier ones for as little as they can. Nothing if it does not match. */
export function wildcardsIn(pattern: string, text: string): string[] | undefined {
  const [first = '', ...parts] = pattern.split('*');
  if (!text.startsWith(first)) return undefined;
  const found: string[] = [];
  let at = first.length;
  for (const [index, part] of parts.entries()) {
    const next = index === parts.length - 1 ? text.length - part.length : text.indexOf(part, at);
    if (next < at || !text.startsWith(part, next)) return undefined;
    found.push(text.slice(at, next));
    at = next + part.length;
  }
  return at === text.length ? found : undefined;
}

/** Whether a text matches a pattern in which `*` stands for anything. */
export function matches(pattern: string, text: string): boolean {
  return wildcardsIn(pattern, text) !== undefined;
}

/** Whether a pattern takes in a path or a folder above it. Letter case counts only where it does for the system. */
export function coversPath(pattern: string, path: string): boolean {
  const fold = (text: string): string => (process.platform === 'linux' ? text : text.toLowerCase());
  // People write these as in a .gitignore, where `**/` also stands for no folder at all.
  const plain = fold(pattern).replace(/^(\.\/)+(?=.)|\/$/g, '');
  const forms = [plain, plain.replace(/(?<=^|\/)\*\*\//g, '')];
  return plain === '.' || forms.some((form) => matches(form, fold(path)) || matches(`${form}/*`, fold(path)));
}

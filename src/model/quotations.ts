const QUOTED: RegExp = /^ {0,3}(```|~~~)[\s\S]*?^ {0,3}\1|``[^\n]+?``|`[^`\n]+`|^ {0,3}>.*|(?<=\n\n) {4}.*/gm;

/** The text with its code and its block quotes blanked, at the same length. What stands there is only quoted. */
export function withoutQuotations(text: string): string {
  return text.replace(QUOTED, (quoted) => '_'.repeat(quoted.length));
}

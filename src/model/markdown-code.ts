/** The text with its fenced blocks and code spans blanked, at the same length. What stands in code is only quoted. */
export function withoutCode(text: string): string {
  return text.replace(/^ {0,3}(```|~~~)[\s\S]*?(?:^ {0,3}\1|(?![\s\S]))|``[^\n]+?``|`[^`\n]+`/gm, (code) =>
    '_'.repeat(code.length),
  );
}

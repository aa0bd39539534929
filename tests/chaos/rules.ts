/** Edits that each take one rule out of the code, to show that the tests notice. They fit the source and the build. */
export const WITHOUT = {
  'a-no-stands': [
    'effects/rules',
    'const about = rulings.filter(({ id }) => id === row.id);',
    '$& if (about.length) return true;',
  ],
  family: [
    'effects/repeat',
    'if (repeatApproved.includes(',
    "if (candidate.by === 'family' && candidate.row.taskId !== row.taskId) return false; $&",
  ],
  'business-key': ['effects/rules', "if (by === 'key')", '$& return true; $&'],
  together: ['effects/claim', 'log.insert(claimed, ...found.places)', '$& || await log.insert(claimed)'],
  identity: ['effects/rules', 'return family === undefined', 'return true; $&'],
  'a-throw-is-unknown': ['activities/results', 'error instanceof NotMade ?', 'true ?'],
  'equal-calls': ['activities/runners', 'isRepeatable: tool.repeatable', 'isRepeatable: true'],
  subject: ['effects/rules', 'const hasItsSubject =', '$& false &&'],
  'same-key': ['effects/claim', 'repeated?.row.key ?? row.key', 'row.key'],
  reconcile: ['activities/runners', 'reconciler: tool.reconcile &&', 'reconciler: undefined &&'],
  'always-is-not-forked': ['client/time-travel', 'allowed: [],', ''],
  'events-during-a-rewind': ['history/carried-events', '...since.slice(left?.events)', ''],
  'ignored-files': ['checkpoints/coverage', 'await this.addIgnored(name)', "this.leaveOut(name, 'repository')"],
  'undone-is-told': ['effects/outcomes', 'rows.filter(({ undone }) => undone)', '[]'],
};

/** The text of a file, with the rule taken out if it is in this file. */
export function without(rule, path, source) {
  const [file, from, to] = WITHOUT[rule];
  if (
    !path
      .replaceAll('\\', '/')
      .replace(/\.[jt]s$/, '')
      .endsWith(file)
  )
    return source;
  if (!source.includes(from)) throw new Error(`${path} no longer has: ${from}`);
  return source.replace(from, to);
}

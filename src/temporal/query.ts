/** A query of Temporal's listing for the runs that have all of these values. */
export function queryOf(filters: Record<string, string>): string {
  return Object.entries(filters)
    .map(([name, value]) => `${name} = '${value.replace(/['\\]/g, '\\$&')}'`)
    .join(' AND ');
}

export type Value = string | number | Uint8Array | null;
export type Row = Record<string, unknown>;

/** SQL with `?` for each value. */
export type Statement = [sql: string, ...values: Value[]];

export type Query = (...statement: Statement) => Promise<Row[]>;

/** The little that the store needs of SQLite or Postgres. */
export interface Database {
  dialect: 'sqlite' | 'postgres';
  /** How errors refer to it. Never holds a password. */
  name: string;
  query: Query;
  /** Runs the statements in one transaction. Transactions that name the same lock run one at a time. */
  transaction(lock: string, statements: Statement[]): Promise<void>;
  /** The same, for work that reads between its writes. On SQLite, nothing else may use the connection meanwhile. */
  interact(lock: string, work: (query: Query) => Promise<void>): Promise<void>;
  /** Clears what was deleted out of its files, where those are ours. */
  scrub(): Promise<void>;
  close(): Promise<void>;
}

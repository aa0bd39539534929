export type Value = string | number | null;
export type Row = Record<string, unknown>;

/** SQL with `?` for each value. */
export type Statement = [sql: string, ...values: Value[]];

/** The little that the store needs of SQLite or Postgres. */
export interface Database {
  dialect: 'sqlite' | 'postgres';
  /** How errors refer to it. Never holds a password. */
  name: string;
  query(...statement: Statement): Promise<Row[]>;
  /** Runs the statements in one transaction. Transactions that name the same lock run one at a time. */
  transaction(lock: string, statements: Statement[]): Promise<void>;
  close(): Promise<void>;
}

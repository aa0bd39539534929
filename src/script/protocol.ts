/* What a script's process and its worker say to each other: one line of JSON at a time. */

export const SCRIPT_LIMITS = {
  /** Of computing. Waiting for a read does not count. */
  seconds: 20,
  bytes: 512_000_000,
  reads: 50_000,
  resultChars: 5_000_000,
  argsChars: 1_000_000,
};

/** `json` is the arguments of `tools.NAME`, or the options of `table`. */
export interface ReadRequest {
  kind: 'tool' | 'table';
  name: string;
  json: string;
}

export interface ProposedCall {
  tool: string;
  json: string;
}

export type ScriptRequest = (ReadRequest | { kind: 'propose'; calls: ProposedCall[] }) & { id: number };

export type ScriptEnd = { kind: 'end'; logs: string } & ({ result: string } | { error: string });

export type ScriptReply = { id: number } & ({ json: string } | { error: string });

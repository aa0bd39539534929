import type { SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Env } from '../settings/env.js';
import type { FinishedSpan } from '../task/trace.js';

export type Span = Omit<FinishedSpan, 'own' | 'content' | 'end'> & {
  own?: string;
  end?: number;
  /** A call to another service. */
  remote?: boolean;
  /** Asked for only on opt-in. */
  content(): FinishedSpan['content'];
};

export interface Tracer {
  /** Never throws, and never waits. */
  report(span: Span): void;
  /** Sends what is left, giving up after a few seconds. */
  close(): Promise<void>;
}

export interface TraceOptions {
  env: Env;
  exporters: SpanExporter[];
  redact(text: string): string;
  onNotice?(message: string): void;
}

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

/** OpenTelemetry is loaded only where something would receive its spans. */
export async function createTracer(options: TraceOptions): Promise<Tracer> {
  const { env, exporters } = options;
  const named =
    env.OTEL_EXPORTER_OTLP_ENDPOINT ||
    env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT ||
    env.LANGFUSE_PUBLIC_KEY ||
    env.LANGFUSE_SECRET_KEY;
  const wanted =
    (named || env.OTEL_TRACES_EXPORTER === 'otlp' || exporters.length > 0) &&
    env.OTEL_SDK_DISABLED?.toLowerCase() !== 'true';
  if (wanted) return (await import('./otel.js')).otelTracer(options);
  return { report: () => undefined, close: async () => undefined };
}

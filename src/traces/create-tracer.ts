import type { TraceOptions, Tracer } from './tracer.js';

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

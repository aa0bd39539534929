import { setTimeout as sleep } from 'node:timers/promises';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { JsonTraceSerializer } from '@opentelemetry/otlp-transformer';
import type { SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Env } from '../settings/env.js';

const MAX_TRIES: number = 5;
const MAX_PAUSE_MS: number = 60_000;

function withPath(base: string, path: string): string {
  const url = base.trim().replace(/\/+$/, '') + path;
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw new Error('its address must start with http:// or https://');
  return url;
}

/** The library reads the other standard variables (headers, compression, timeout, certificates) by itself. */
export function otlpExporter(env: Env): SpanExporter | undefined {
  const {
    OTEL_EXPORTER_OTLP_ENDPOINT: base,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: exact,
    OTEL_TRACES_EXPORTER: chosen,
  } = env;
  if (chosen ? !chosen.includes('otlp') : !base && !exact) return undefined;
  const url = exact ? withPath(exact, '') : base && withPath(base, '/v1/traces');
  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL || 'http/protobuf';
  if (protocol === 'http/json') return new JsonExporter({ url });
  if (protocol === 'http/protobuf') return new ProtobufExporter({ url });
  throw new Error(`the protocol ${protocol} is not supported; use http/protobuf or http/json`);
}

/** Not the library's exporter, which would also send Langfuse the headers, and so the keys, of the OTLP endpoint. */
export function langfuseExporter(env: Env): SpanExporter | undefined {
  const { LANGFUSE_PUBLIC_KEY: user, LANGFUSE_SECRET_KEY: secret } = env;
  if (!user && !secret) return undefined;
  if (!user || !secret) throw new Error('it needs both LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY');
  const url = withPath(
    env.LANGFUSE_BASE_URL || env.LANGFUSE_HOST || 'https://cloud.langfuse.com',
    '/api/public/otel/v1/traces',
  );
  const headers = {
    authorization: `Basic ${Buffer.from(`${user}:${secret}`).toString('base64')}`,
    'content-type': 'application/json',
    'x-langfuse-ingestion-version': '4',
  };
  const send = async (body: string): Promise<void> => {
    for (let tries = 1; ; tries++) {
      const response = await fetch(url, { method: 'POST', headers, body, signal: AbortSignal.timeout(10_000) });
      await response.body?.cancel();
      if (response.ok) return;
      const mayPass = response.status === 408 || response.status === 429 || response.status >= 500;
      if (!mayPass || tries === MAX_TRIES) throw new Error(`Langfuse answered ${response.status}`);
      const askedMs = Number(response.headers.get('retry-after') || Number.NaN) * 1000;
      await sleep(Math.min(MAX_PAUSE_MS, askedMs >= 0 ? askedMs : 250 * 2 ** tries), undefined, { ref: false });
    }
  };
  return {
    export(spans, done): void {
      send(new TextDecoder().decode(JsonTraceSerializer.serializeRequest(spans))).then(
        () => done({ code: 0 }),
        (error: Error) => done({ code: 1, error }),
      );
    },
    shutdown: async () => undefined,
  };
}

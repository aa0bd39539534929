import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Env } from '../settings/env.js';
import { readUserFile } from '../settings/files.js';
import { declareSecrets } from '../settings/secrets.js';
import { UsageError } from '../util/errors.js';
import { isObject, type JsonObject } from '../util/json.js';

/* `@temporalio/envconfig` has no release for this SDK version, and would bring a second copy of the SDK's core. */

const PEMS: string[] = ['client_cert', 'client_key', 'server_ca_cert'];

function defaultFile(env: Env): string {
  const byPlatform: Partial<Record<NodeJS.Platform, string>> = {
    darwin: join(homedir(), 'Library', 'Application Support'),
    win32: env.APPDATA,
  };
  return join(
    byPlatform[process.platform] || env.XDG_CONFIG_HOME || join(homedir(), '.config'),
    'temporalio',
    'temporal.toml',
  );
}

/** A table with its keys in lower case, as Temporal's CLI matches them. */
function tableOf(value: unknown): JsonObject {
  return Object.fromEntries(
    Object.entries(isObject(value) ? value : {}).map(([key, item]) => [key.toLowerCase(), item]),
  );
}

async function readProfile(path: string, name: string): Promise<JsonObject> {
  const text = readUserFile(path, "Temporal's configuration");
  const { parse, TomlError } = await import('smol-toml');
  let profiles: unknown;
  try {
    profiles = tableOf(parse(text)).profile;
  } catch (error) {
    // The library's message goes on to quote the lines, which may hold a key.
    if (!(error instanceof TomlError)) throw error;
    throw new UsageError(
      `Line ${error.line} of ${path} is not valid TOML: ${error.message.split('\n')[0]?.replace(/^Invalid TOML document: /, '')}.`,
    );
  }
  if (isObject(profiles) && isObject(profiles[name])) return tableOf(profiles[name]);
  const known = Object.keys(isObject(profiles) ? profiles : {}).join(', ');
  throw new UsageError(
    `${path} has no profile "${name}". ${known ? `It has: ${known}.` : `Add a section [profile.${name}].`}`,
  );
}

/**
 * The environment over the profile that it asks for, as Temporal's standard variables. No file is read unasked: a profile
 * that is there for other work must not draw tasks away from the embedded server.
 */
export async function withProfile(env: Env, name: string | undefined = env.TEMPORAL_PROFILE): Promise<Env> {
  if (!name && !env.TEMPORAL_CONFIG_FILE) return env;
  const profile = await readProfile(env.TEMPORAL_CONFIG_FILE || defaultFile(env), name || 'default');
  const tls = tableOf(profile.tls);
  const isSet = (pem: string): boolean =>
    ['PATH', 'DATA'].some((form) => env[`TEMPORAL_TLS_${pem.toUpperCase()}_${form}`]);
  const settings: JsonObject = {
    address: profile.address ?? 'localhost:7233',
    namespace: profile.namespace,
    api_key: profile.api_key,
    tls: profile.tls === undefined ? undefined : tls.disabled !== true && profile.tls !== false,
    tls_server_name: tls.server_name,
    ...Object.fromEntries(
      PEMS.filter((pem) => !isSet(pem)).flatMap((pem) =>
        ['path', 'data'].map((form) => [`tls_${pem}_${form}`, tls[`${pem}_${form}`]]),
      ),
    ),
    ...Object.fromEntries(
      Object.entries(tableOf(profile.grpc_meta)).map(([key, value]) => [
        `grpc_meta_${key.replaceAll('-', '_')}`,
        value,
      ]),
    ),
  };
  declareSecrets([profile.api_key, tls.client_key_data].filter((value) => typeof value === 'string'));
  const variables = Object.entries(settings).flatMap(([key, value]) =>
    value === undefined ? [] : [[`TEMPORAL_${key.toUpperCase()}`, String(value)]],
  );
  return { ...Object.fromEntries(variables), ...Object.fromEntries(Object.entries(env).filter(([, value]) => value)) };
}

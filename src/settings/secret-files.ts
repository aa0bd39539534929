import { basename } from 'node:path';

const SECRET_NAME: RegExp =
  /^(\.env([._~-].*)?|.+\.env|\.envrc|\.dev\.vars|\.pypirc|credentials(\.json)?|\.npmrc|\.netrc|\.pgpass|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(pem|key|p8|p12|pfx|ppk|jks|keystore))$/i;
const TEMPLATE_NAME: RegExp = /[._-](example|sample|template)$/i;

export function hasSecretName(path: string): boolean {
  return SECRET_NAME.test(basename(path)) && !TEMPLATE_NAME.test(path);
}

/** The header followed by key material, so that code which merely mentions the header does not count. */
export function holdsPrivateKey(text: string): boolean {
  return /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n)+[\w+/-]{4}/.test(text);
}

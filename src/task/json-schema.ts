import { messageOf, UsageError } from './errors.js';
import type { JsonObject } from './text.js';

/** Says what is wrong with a value, or nothing when it fits. */
export type Validator = (value: unknown) => string | undefined;

/** Compiles a JSON Schema of any common draft. A schema that is itself wrong is a `UsageError` about `what`. */
export async function compileSchema(schema: JsonObject, what: string): Promise<Validator> {
  const [{ Ajv }, { Ajv2020 }] = await Promise.all([import('ajv'), import('ajv/dist/2020.js')]);
  const { $schema, $async: _, ...body } = schema;
  // Without a declared draft the two differ on tuples, so the one that understands the schema reads it.
  const drafts = /draft-0\d/.test(String($schema)) ? [Ajv] : [Ajv2020, Ajv];
  let problem: unknown;
  for (const Draft of drafts) {
    try {
      const ajv = new Draft({ strict: false, logger: false, allErrors: true, validateFormats: false });
      const validate = ajv.compile(body);
      return (value) => {
        if (validate(value)) return undefined;
        const errors = (validate.errors ?? []).slice(0, 8);
        return errors
          .map(({ instancePath, message, params }) => {
            const extra: unknown = params.additionalProperty ?? params.allowedValues;
            return `${instancePath || 'the value'} ${message}${extra ? ` (${String(extra)})` : ''}`;
          })
          .join('; ');
      };
    } catch (error) {
      problem ??= error;
    }
  }
  throw new UsageError(`${what} is not a valid JSON Schema: ${messageOf(problem)}`);
}

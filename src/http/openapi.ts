import { z } from 'zod';
import { VERSION } from '../settings/version.js';
import type { JsonObject } from '../task/json.js';
import { API, ROUTES, type Route } from './routes.js';

const ERRORS = {
  400: 'Bad input',
  401: 'The token is missing or wrong',
  403: 'The Host or Origin is not allowed, or the user may not do this',
  404: 'No such task',
  409: 'Refused: the id is in use, the request is no longer open, or the task has ended',
  413: 'The body is too large',
  503: 'Temporal or the store cannot be reached',
};

function operation({ method, path, summary, input, gives, streams }: Route): JsonObject {
  const { $schema: _, ...schema } = z.toJSONSchema(input, { io: 'input', unrepresentable: 'any' });
  const inQuery = Object.entries(method !== 'post' ? (schema.properties ?? {}) : {});
  const type = streams ? 'text/event-stream' : 'application/json';
  const failure = { 'application/json': { schema: { $ref: '#/components/schemas/Error' } } };
  return {
    summary,
    parameters: [
      ...(path.includes(':id') ? [{ name: 'id', in: 'path', required: true, schema: { type: 'string' } }] : []),
      ...inQuery.map(([name, field]) => ({
        name,
        in: 'query',
        required: schema.required?.includes(name) ?? false,
        schema: field,
      })),
    ],
    ...(method === 'post' && {
      requestBody: { required: schema.required !== undefined, content: { 'application/json': { schema } } },
    }),
    responses: Object.fromEntries([
      ...Object.entries(gives).map(([status, description]) => [
        status,
        { description, content: status === '204' ? undefined : { [type]: {} } },
      ]),
      ...Object.entries(ERRORS).map(([status, description]) => [status, { description, content: failure }]),
    ]),
  };
}

export function openApiDocument(): JsonObject {
  const text = { type: 'string' };
  const paths: Record<string, JsonObject> = {};
  for (const route of ROUTES) {
    const path = API + route.path.replace(':id', '{id}');
    paths[path] = { ...paths[path], [route.method]: operation(route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'task-agent', version: VERSION },
    servers: [{ url: '.' }],
    security: [{}, { token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: { Error: { type: 'object', properties: { error: text, code: text }, required: ['error', 'code'] } },
    },
  };
}

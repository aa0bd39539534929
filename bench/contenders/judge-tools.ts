import * as z from 'zod';
import { defineTool, type Tool } from '../../dist/entries/tools.js';

export const getTicket: Tool<{ id: number }> = defineTool({
  name: 'get_ticket',
  description: 'Reads a ticket.',
  schema: z.object({ id: z.number() }),
  effect: 'read',
  run: ({ id }) => `Ticket ${id}: `.padEnd(4000, 'lorem ipsum '),
});

import * as z from 'zod';
import { type AnyTool, defineTool } from './tool.js';

const DESCRIPTION: string = `Runs JavaScript for bulk work: the same call for more than about ten rows or items, or a join, count or sum over more data than you should read by eye. For a few calls, call the tools directly. Never retype many rows as calls.
The code is the body of an async function, with no imports, files or network. It has:
- table(pathOrArtifact, {sheet, header, separator, encoding}?): the rows of a CSV, TSV, .xlsx, JSON or JSON Lines file, as objects keyed by its header. Cells are text just as written ("007", "1.234,50"), so convert them yourself.
- await tools.NAME(args): a tool that only reads. It gives parsed JSON or text, and throws if the call fails.
- propose(NAME, args): adds a call that changes something to one batch. It gives no result. When the script has ended, a person approves the batch once, its calls are made in order, and you get the counts and a table of results. Calls that were made before are left out for you.
Return a short result, and in it every row that you passed over and why. If you have not seen a table's columns or a tool's result, first run a script that only returns a sample, with the odd values.`;

/** The worker runs it as an activity of its own. */
export function scriptTool(name: string): AnyTool {
  return defineTool({
    name,
    description: DESCRIPTION,
    schema: z.object({ code: z.string().min(1).max(200_000) }),
    effect: 'read',
    run: () => Promise.reject(new Error('Only a step of a task can run a script.')),
    subject: () => '',
  });
}

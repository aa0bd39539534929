import type { Env } from '../settings/env.js';
import { mcpTools } from '../tools/mcp/index.js';
import { MissingInput } from '../tools/mcp/variables.js';
import type { ToolProvider } from '../tools/tool.js';
import { EXIT, safe } from './render/terminal.js';

/** Asked once for a command, however many workers it starts. They are never recorded, so `resume` asks again. */
const answers: Env = {};

/** The tools of an MCP file. At a terminal, it asks for each input that has no variable and no default. */
export async function mcpToolsAsking(file: string, env: Env, cwd: string): Promise<ToolProvider> {
  for (;;) {
    try {
      return mcpTools(file, { ...env, ...answers }, cwd);
    } catch (error) {
      if (!(error instanceof MissingInput && process.stdin.isTTY && process.stderr.isTTY)) throw error;
      const { id, variable, description, password } = error.input;
      const clack = await import('@clack/prompts');
      const question = {
        output: process.stderr,
        message: safe(`${description ?? id} (or set ${variable})`),
        validate: (text?: string) => (text ? undefined : 'Give a value.'),
      };
      const answer = await (password ? clack.password(question) : clack.text(question));
      // The prompt takes Ctrl-C for itself.
      if (typeof answer !== 'string') process.exit(EXIT.interrupted);
      answers[variable] = answer;
    }
  }
}

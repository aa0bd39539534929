import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport, StreamableHTTPError } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import {
  type CallToolResult,
  CallToolResultSchema,
  ErrorCode,
  ListToolsResultSchema,
  McpError,
  type Tool as McpTool,
  ResultSchema,
  ToolListChangedNotificationSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { redactor } from '../../settings/env.js';
import { VERSION } from '../../settings/version.js';
import { codeOf, messageOf, rootCause, UsageError } from '../../task/errors.js';
import { clip, type JsonObject } from '../../task/text.js';
import { ToolInterrupted } from '../tool.js';
import type { ServerConfig } from './config.js';

/** `npx` may have to download a server first. */
const START_PATIENCE_MS: number = 60_000;
const RESTART_PAUSE_MS: number = 5000;
const MAX_PAGES: number = 1000;

/** One MCP server, shared by all of a worker's tasks. It is started on first use, and again whenever it has died. */
export class McpConnection {
  private client: Promise<Client> | undefined;
  private listing: Promise<McpTool[]> | undefined;
  private lastTools: McpTool[] | undefined;
  private failedAt: number = 0;
  private stderr: string = '';

  constructor(readonly config: ServerConfig) {}

  /** Rejects only if the server has never answered. While it is down, its tools stay on offer and their calls fail. */
  async tools(): Promise<McpTool[]> {
    if (this.lastTools && Date.now() - this.failedAt < RESTART_PAUSE_MS) return this.lastTools;
    try {
      this.listing ??= this.list();
      this.lastTools = await this.listing;
    } catch (error) {
      this.listing = undefined;
      this.failedAt = Date.now();
      if (!this.lastTools) throw new UsageError(this.explain('did not start', error));
    }
    return this.lastTools;
  }

  async call(
    name: string,
    args: JsonObject,
    signal: AbortSignal,
    mayReconnect: boolean = true,
  ): Promise<CallToolResult> {
    const client = await this.connected().catch((error: unknown) =>
      Promise.reject(new Error(this.explain('is down', error))),
    );
    try {
      // The worker's own limit, which knows what a timeout means for the tool's effect, comes first.
      const options = { signal, timeout: Math.min(this.config.timeoutMs + 60_000, 2 ** 31 - 1) };
      const reply = await client.request(
        { method: 'tools/call', params: { name, arguments: args } },
        ResultSchema,
        options,
      );
      // The call has been made, so a result of a form that the SDK does not know is passed on as it is.
      return (
        CallToolResultSchema.safeParse(reply).data ?? {
          content: [],
          structuredContent: reply,
          isError: reply.isError === true,
        }
      );
    } catch (error) {
      if (signal.aborted || (error instanceof McpError && error.code !== ErrorCode.ConnectionClosed)) throw error;
      const status = error instanceof StreamableHTTPError ? (error.code ?? 0) : 0;
      const sessionLost = status === 400 || status === 404 || codeOf(rootCause(error)) === 'ECONNREFUSED';
      // A restarted server has forgotten the session, and has not run the call. Any other failure is this call's
      // alone: closing the connection for it would interrupt other tasks' calls.
      if (sessionLost && mayReconnect) return client.close().then(() => this.call(name, args, signal, false));
      if (sessionLost || (status >= 400 && status < 500)) throw new Error(this.explain('refused the call', error));
      throw new ToolInterrupted(this.explain('broke off', error));
    }
  }

  async close(): Promise<void> {
    await (await this.client?.catch(() => undefined))?.close();
  }

  private async list(): Promise<McpTool[]> {
    const client = await this.connected();
    if (!client.getServerCapabilities()?.tools) return [];
    const tools = new Map<string, McpTool>();
    let cursor: string | undefined;
    for (let pages = 0; pages === 0 || cursor; pages++) {
      if (pages === MAX_PAGES) throw new Error(`its list of tools has over ${MAX_PAGES} pages`);
      const page = await client.request({ method: 'tools/list', params: { cursor } }, ListToolsResultSchema);
      for (const tool of page.tools) tools.set(tool.name, tool);
      cursor = page.nextCursor;
    }
    return [...tools.values()];
  }

  private connected(): Promise<Client> {
    if (this.client) return this.client;
    const client = new Client({ name: 'task-agent', version: VERSION });
    const forget = (): void => {
      if (this.client !== connecting) return;
      this.client = undefined;
      this.listing = undefined;
    };
    const connecting: Promise<Client> = client
      .connect(this.transport(), { timeout: START_PATIENCE_MS })
      .then(() => client);
    connecting.catch(forget);
    client.onclose = forget;
    // The SDK only reports a stream that is lost for good; closing is what fails the calls that wait on it.
    client.onerror = ({ message }) => void (/Maximum reconnection attempts/.test(message) && client.close());
    client.setNotificationHandler(ToolListChangedNotificationSchema, () => {
      this.listing = undefined;
    });
    this.client = connecting;
    return connecting;
  }

  private transport(): Transport {
    const { config } = this;
    if (config.transport !== 'stdio') {
      const options = { requestInit: { headers: config.headers } };
      const url = new URL(config.url);
      return config.transport === 'sse'
        ? new SSEClientTransport(url, options)
        : new StreamableHTTPClientTransport(url, options);
    }
    // The SDK passes on only a few harmless variables, such as PATH and HOME, beside the entry's own.
    const { command, args, env, cwd } = config;
    const transport = new StdioClientTransport({ command, args, env, cwd, stderr: 'pipe' });
    this.stderr = '';
    transport.stderr?.on('data', (chunk) => {
      this.stderr = (this.stderr + String(chunk)).slice(-20_000);
    });
    return transport;
  }

  private explain(what: string, error: unknown): string {
    const redact = redactor(this.config.secrets);
    const said = this.stderr.trim() && ` Its standard error: ${clip(redact(this.stderr.trim()), 1200)}`;
    const hint = codeOf(error) === 'ENOENT' ? ' Check its "command" and "cwd".' : '';
    return `MCP server "${this.config.name}" ${what}: ${clip(redact(messageOf(rootCause(error))), 400)}.${hint}${said}`;
  }
}

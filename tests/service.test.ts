import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { EmbeddedServer } from '../src/temporal/embedded.js';
import { temporalProgram } from '../src/temporal/program.js';
import { endpoint, launch, startCli } from './support/cli.js';
import { stepReply, wireCall } from './support/endpoint.js';
import { afterTest, env, eventually, folder, latch, rawClient, root, unique } from './support/harness.js';
import { api, readEvents, startServe } from './support/http.js';
import { startPostgres, wantPostgres } from './support/postgres.js';

(wantPostgres ? test : test.skip)(
  'serve and two workers share only Temporal and Postgres, and a task outlives the worker that has its call',
  async () => {
    const postgres = await startPostgres();
    afterTest(postgres.remove);
    const namespace = unique();
    const shared = {
      TEMPORAL_ADDRESS: new EmbeddedServer(env).status().address,
      TEMPORAL_NAMESPACE: namespace,
      TASK_AGENT_DATABASE_URL: postgres.url,
    };
    const PATH = `${dirname(await temporalProgram(process.env))}:${process.env.PATH}`;
    expect(
      (await launch('sh', [join(root, 'deploy/namespace.sh')], { env: { ...shared, PATH, RETENTION: '3650d' } }).exited)
        .code,
    ).toBe(0);
    const { config } = await (await rawClient()).workflowService.describeNamespace({ namespace });
    expect(Number(config.workflowExecutionRetentionTtl.seconds)).toBe(3650 * 86_400);

    const stuck = latch();
    let victim;
    const model = await endpoint((request) => {
      if (request.call !== 'execute') return stepReply(request, 1);
      if (request.body.messages.length === 2) return wireCall('pay', {});
      if (victim) return 'paid';
      victim = request.body.model;
      return stuck.open();
    });
    const cwd = folder({
      'tools.mjs':
        "import fs from 'node:fs'; export default { name: 'pay', description: 'd', schema: {}, run: () => fs.appendFileSync('paid', 'x') };",
    });
    const machine = (more) => ({ cwd, env: { ...shared, TASK_AGENT_HOME: folder(), ...more } });
    const workers = Object.fromEntries(
      ['a', 'b'].map((name) => [
        name,
        startCli(['worker', '--tools-from', 'tools.mjs'], machine({ ...model.env, TASK_AGENT_OPENAI_MODEL: name })),
      ]),
    );
    const { url } = await startServe(['--no-worker'], machine({ TASK_AGENT_TOKEN: 'a-long-token' }));
    const headers = { authorization: 'Bearer a-long-token' };
    const { get, post } = api(url, fetch, headers);

    const goal = 'a large goal '.repeat(5000);
    const id = unique();
    await eventually(async () => (await post('/run', { goal, id })).status === 202);
    const events = () => fetch(`${url}/api/agent-tasks/${id}/events`, { headers });
    const { request } = (await readEvents(await events(), ({ phase }) => phase === 'opened')).at(-1);
    await post('/confirm', { taskId: id, requestId: request.id, decision: 'approve' });
    await stuck.opened;
    workers[victim].child.kill('SIGKILL');
    await readEvents(await events(), () => false);
    expect((await get(`/${id}`)).body).toMatchObject({ status: 'completed', goal });
    expect([readFileSync(join(cwd, 'paid'), 'utf8'), model.requests.at(-1).body.model === victim]).toEqual([
      'x',
      false,
    ]);
  },
);

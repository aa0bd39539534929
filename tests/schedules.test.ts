import { cli } from './support/cli.js';
import { afterTest, agentWith, clientOnly, eventually, latch, rawClient, stepper, unique } from './support/harness.js';

const EVERY_SECOND = '* * * * * * *';

test('a schedule starts ordinary tasks, and skips those that are due while one runs', async () => {
  const [id, tenant, held] = [unique(), unique(), latch()];
  const model = stepper(1, { execute: () => held.opened.then(() => 'done') });
  const { client } = await agentWith({ queue: unique(), model, defaults: { maxSteps: 7 } });
  await client.addSchedule('Report', { id, cron: EVERY_SECOND, tenant, metadata: { team: 'ops' } });
  afterTest(() => client.removeSchedule(id).catch(() => undefined));
  const handle = (await rawClient()).schedule.getHandle(`task-agent:${id}`);
  await eventually(async () => (await handle.describe()).info.numActionsSkippedOverlap >= 2);
  const rows = await eventually(async () => (await client.list({ tenant })).length > 0 && client.list({ tenant }));
  expect(rows).toMatchObject([
    { id: expect.stringMatching(`^${id}-20`), status: 'processing', metadata: { team: 'ops' } },
  ]);

  held.open();
  expect(await client.result(rows[0].id)).toMatchObject({
    status: 'completed',
    goal: 'Report',
    tenant,
    config: { maxSteps: 7 },
  });
  await eventually(async () => (await client.list({ tenant })).length > 1);
  await expect(client.forTenant('other').removeSchedule(id)).rejects.toMatchObject({ code: 'not_found' });
  await client.removeSchedule(id);
  await expect(client.removeSchedule(id)).rejects.toMatchObject({ code: 'not_found' });
});

test('schedule add, list and remove keep to a time zone', async () => {
  const id = unique();
  const added = await cli([
    'schedule',
    'add',
    'Good morning',
    '--id',
    id,
    '--cron',
    '0 9 * * mon-fri',
    '--timezone',
    'asia/tokyo',
    '--queue',
    unique(),
    '--json',
  ]);
  expect(added.json()).toMatchObject({
    id,
    timezone: 'Asia/Tokyo',
    overlap: 'skip',
    next: Array(3).fill(expect.stringMatching(/T00:00:00/)),
  });
  expect(added.stderr).toMatch(/due at \S+ 09:00:00 Asia\/Tokyo/);
  await eventually(async () => (await cli(['schedule', 'list'])).stdout.includes(`${id}  0 9 * * mon-fri`));
  expect((await cli(['schedule', 'add', 'x', '--id', id, '--cron', '@daily'])).stderr).toMatch(
    /There is a schedule .* already/,
  );
  expect((await cli(['schedule', 'remove', id])).code).toBe(0);
});

test.each([
  [{ cron: 'every day' }, /does not have five fields/],
  [{ cron: '0 0 9 * * *' }, /does not have five fields/],
  [{ cron: '61 9 * * *' }, /"61 9 \* \* \*" is not valid: .*Give minute, hour/],
  [{ cron: '0 0 31 2 *' }, /is never due/],
  [{ cron: '@daily', timezone: 'Mars/Olympus' }, /timezone must be a time zone such as/],
  [{ cron: '@daily', maxSteps: 0 }, /maxSteps must be/],
])('the schedule %j is refused', async (options, message) => {
  const [client, id] = [await clientOnly({ queue: unique() }), unique()];
  await expect(client.addSchedule('x', { id, ...options })).rejects.toMatchObject({
    code: 'invalid',
    message: expect.stringMatching(message),
  });
  await expect(client.removeSchedule(id)).rejects.toMatchObject({ code: 'not_found' });
});

test("a scheduled task is its tenant's before any worker has seen it", async () => {
  const [client, tenant] = [await clientOnly({ queue: unique() }), unique()];
  const { id } = await client.addSchedule('Report', { cron: EVERY_SECOND, tenant });
  afterTest(() => client.removeSchedule(id));
  await eventually(async () => (await client.list({ tenant })).length === 1);
  await expect(client.delete({ tenant })).rejects.toThrow(/has not ended/);
});

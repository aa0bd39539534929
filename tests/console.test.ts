import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { browserTest, newPage } from './support/browser.js';
import { endpoint, startCli } from './support/cli.js';
import { stepReply, wireCall } from './support/endpoint.js';
import { folder, unique } from './support/harness.js';
import { startServe } from './support/http.js';

const HOSTILE = '<script>alert(1)</script><img src=x onerror=alert(2)>';

/** Collects what must never happen: an alert, an error, a request elsewhere or a second page load. */
function watch(page, url) {
  const trouble = [];
  page.on('dialog', (dialog) => trouble.push('alert') && dialog.dismiss());
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on(
    'request',
    (request) => /^\/(console\.(js|css)|api\/.*)?$/.test(request.url().replace(url, '')) || trouble.push(request.url()),
  );
  page.once('load', () => page.on('load', () => trouble.push('reload')));
  return trouble;
}

browserTest(
  'a task is started, edited, approved, rewound and completed with no reload, and model text stays inert',
  async () => {
    const dir = folder({ 'a.txt': 'old\n' });
    const model = await endpoint((request) => {
      if (request.call === 'final')
        return `**Done.** ${HOSTILE} ![i](/leak.png) [bad](javascript:alert(3)) [good](https://example.com)\n\n${'long '.repeat(4000)}MIDDLE ${'long '.repeat(4000)}`;
      if (request.call !== 'execute') return stepReply(request, 2);
      return request.prompt.includes('Your step (1)') && request.body.messages.length === 2
        ? wireCall('write_file', { path: 'a.txt', content: `${HOSTILE}\n` })
        : HOSTILE;
    });
    const { url } = await startServe(['--workspace', dir, '--queue', unique()], { env: model.env });
    const page = await newPage();
    const trouble = watch(page, url);
    const press = (name, within = page) => within.getByRole('button', { name, exact: true }).click();
    const request = (name) => page.getByRole('region', { name }).and(page.locator(':not(.closed)'));

    await page.goto(url);
    await page.getByRole('link', { name: 'New task' }).click();
    await page.getByLabel('Goal').fill(`Write ${HOSTILE}`);
    await page.getByLabel('Ask before every step').check();
    await press('Start');
    await press('Edit', request('Run step 1?'));
    await page.getByRole('textbox', { name: 'The step' }).fill('write it by hand');
    await press('Approve as edited');
    expect(await request('Call write_file?').locator('.removed').innerText()).toContain('-old');
    await press('Approve', request('Call write_file?'));
    await request('Run step 2?').waitFor();

    await press('Rewind to before step 1');
    await page.getByRole('dialog').getByText('write_file', { exact: true }).waitFor();
    await page.getByLabel('Do this instead').fill('second thoughts');
    await press('Rewind', page.getByRole('dialog'));
    await request('Run step 1?').getByText('second thoughts').waitFor();
    await press('Approve', request('Run step 1?'));
    await press('Skip', request('Call write_file?'));
    await page.keyboard.type('it is there already');
    await page.keyboard.press('Enter');
    await press('Pause');
    await press('Resume');
    await press('Approve', request('Run step 2?'));

    const answer = request('Answer');
    await answer.getByText('MIDDLE').waitFor();
    expect([await answer.locator('strong').innerText(), await answer.locator('a[href]').allInnerTexts()]).toEqual([
      'Done.',
      ['good'],
    ]);
    expect(await answer.innerText()).toContain(HOSTILE);
    expect(await page.locator('.state').innerText()).toContain('completed');
    expect([await page.locator('body :is(img, script)').count(), trouble]).toEqual([0, []]);
    expect(readFileSync(join(dir, 'a.txt'), 'utf8')).toBe(`${HOSTILE}\n`);
  },
);

browserTest(
  "on a phone and behind a token, the inbox decides a task that the CLI's run started, by keyboard",
  async () => {
    const goal = unique('from-the-cli');
    const running = startCli(['run', goal, '--llm', 'fake', '--hitl', '--max-steps', '1']);
    const { url } = await startServe(['--no-worker'], { env: { TASK_AGENT_TOKEN: 'a-long-token' } });
    const page = await newPage({ viewport: { width: 375, height: 700 }, colorScheme: 'dark' });
    await page.goto(url);
    await page.getByLabel('Access token').fill('a-long-token');
    await page.keyboard.press('Enter');
    await page.getByRole('link', { name: new RegExp(goal) }).press('Enter');
    await page.getByRole('button', { name: 'Approve' }).waitFor();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    expect((await running.exited).stderr).toContain('Approved by console');
    await page.getByLabel('Step limit').waitFor();

    await page.getByRole('button', { name: 'Sign out' }).click();
    await page.reload();
    await page.getByLabel('Access token').fill('a-wrong-token');
    await page.keyboard.press('Enter');
    await page.getByText('That token was not accepted.').waitFor();
    expect(await page.getByText(goal).count()).toBe(0);
  },
);

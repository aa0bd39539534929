/*
 * Nearly all the cost of a new worker is its workflow thread, which loads the SDK and the workflow bundle. So a worker
 * that has closed leaves its thread to the next worker of the same process. Each still has a thread to itself, and
 * finds no workflow in it: one that takes a task over has to replay it, as in a new process.
 */

const idle = [];
let installed;

const isEmpty = (threads) => threads.workerThreadClients.every((thread) => thread.getActiveWorkflowCount() === 0);

async function install() {
  const { Worker } = await import('@temporalio/worker');
  const { getOrCreateBundle, createWorkflowCreator } = Worker;
  if (!getOrCreateBundle || !createWorkflowCreator)
    throw new Error("The SDK's Worker starts its threads in a new way. Adapt tests/support/workflow-threads.mjs.");

  const bundles = new Map();
  Worker.getOrCreateBundle = (options, logger) => {
    const source = options.workflowBundle ?? [
      options.workflowsPath,
      options.interceptors.workflowModules,
      options.dataConverter?.payloadConverterPath,
      options.dataConverter?.failureConverterPath,
    ];
    const key = JSON.stringify(source);
    if (!bundles.has(key)) bundles.set(key, getOrCreateBundle.call(Worker, options, logger));
    return bundles.get(key);
  };

  Worker.createWorkflowCreator = async (bundle, options, logger) => {
    // A replay has no thread.
    if (options.debugMode) return createWorkflowCreator.call(Worker, bundle, options, logger);
    const activities = [...options.activities.keys()].join();
    const index = idle.findIndex((one) => one.bundle === bundle && one.activities === activities);
    // The SDK starts a watchdog thread for each call into a workflow. A test has a time limit of its own.
    const unwatched = { ...options, isolateExecutionTimeoutMs: undefined };
    const threads =
      index < 0
        ? await createWorkflowCreator.call(Worker, bundle, unwatched, logger)
        : idle.splice(index, 1)[0].threads;
    return {
      createWorkflow: (workflow) => threads.createWorkflow(workflow),
      destroy: async () => (isEmpty(threads) ? void idle.push({ bundle, activities, threads }) : threads.destroy()),
    };
  };
}

/** From now on, workers reuse threads. It loads the SDK, so call it only when a worker is wanted. */
export function reuseWorkflowThreads() {
  installed ??= install();
  return installed;
}

export const endIdleThreads = () => Promise.all(idle.splice(0).map(({ threads }) => threads.destroy()));

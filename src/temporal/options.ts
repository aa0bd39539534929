import type { ClientInterceptors, ConnectionOptions, DataConverter } from '@temporalio/client';
import type { ReplayWorkerOptions, WorkerInterceptors, WorkerOptions } from '@temporalio/worker';
import { packageFile } from '../system/package-file.js';
import { UsageError } from '../util/errors.js';

/** The host's own Temporal. Give every client and worker of a task the same. What is left out comes from the environment. */
export interface TemporalOptions extends Pick<ConnectionOptions, 'address' | 'tls' | 'channelArgs'> {
  namespace?: string;
  apiKey?: string;
  /** gRPC headers. */
  metadata?: Record<string, string>;
  identity?: string;
  /** A profile of `temporal.toml`. */
  profile?: string;
  dataConverter?: DataConverter;
  /** `workflow` and `schedule` are a client's; `activity` and `workflowModules` are a worker's. */
  interceptors?: WorkerInterceptors & Pick<ClientInterceptors, 'workflow' | 'schedule'>;
  /** For a worker's workflow interceptors. */
  sinks?: WorkerOptions['sinks'];
}

function built(path: string): string {
  return packageFile(`dist/${path}`);
}

/** A codec alone would leave the text of errors readable in history. */
export function converterOf({ dataConverter }: TemporalOptions): DataConverter | undefined {
  if (dataConverter?.externalStorage)
    throw new UsageError(
      "temporal.dataConverter.externalStorage is not supported. Leave it out: a task's large texts go to its store.",
    );
  if (!dataConverter?.payloadCodecs?.length) return dataConverter;
  return {
    ...dataConverter,
    failureConverterPath: dataConverter.failureConverterPath ?? built('temporal/sealed-failures.cjs'),
  };
}

export function clientInterceptorsOf({ interceptors = {} }: TemporalOptions): ClientInterceptors {
  const { client, workflow = client?.workflow, schedule = client?.schedule } = interceptors;
  return { ...client, workflow, schedule };
}

/** The workflow's code for a worker or a replay. A host's modules have to be bundled into it, which takes a few seconds. */
export function workflowCodeOf(
  options: TemporalOptions,
  withStackTraces: boolean,
): Pick<ReplayWorkerOptions, 'workflowBundle' | 'workflowsPath' | 'dataConverter' | 'interceptors'> {
  const dataConverter = converterOf(options);
  const { workflowModules = [] } = options.interceptors ?? {};
  if (!dataConverter?.payloadConverterPath && !dataConverter?.failureConverterPath && workflowModules.length === 0)
    return {
      workflowBundle: { codePath: built(withStackTraces ? 'workflow-bundle.debug.js' : 'workflow-bundle.js') },
      dataConverter,
    };
  const own = built(
    `workflows/${dataConverter?.payloadConverterPath ? 'interceptors-any-encoding' : 'interceptors'}.js`,
  );
  return {
    workflowsPath: built('workflows/index.js'),
    dataConverter,
    // Ours must be the last to see an activity's payload.
    interceptors: { workflowModules: [...workflowModules, own] },
  };
}

import { artifactId } from '../store/artifacts.js';
import type { ArtifactStore } from '../store/ports/artifacts.js';
import { fitForLaunch } from '../task/launch-size.js';
import type { Launch } from '../task/protocol.js';
import { jsonBytes } from '../util/json.js';

/** Temporal refuses a payload over 2 MB. */
const MAX_BYTES: number = 1_900_000;

/** A launch that fits a payload. What it has no room for is put into the store or, if it is a model's reply, asked for again. */
export async function fitted<Given extends Pick<Launch, 'memory' | 'carried'>>(
  launch: Given,
  artifacts: ArtifactStore,
): Promise<Given> {
  const texts = new Set<string>();
  const memory = fitForLaunch(launch.memory, (text) => texts.add(text) && artifactId(text));
  for (const text of texts) await artifacts.put(text);
  const { carried } = launch;
  if (!carried) return { ...launch, memory };

  let room = MAX_BYTES - jsonBytes({ ...launch, memory, carried: { ...carried, results: [] } });
  const results = carried.results.filter((result) => {
    room -= jsonBytes(result);
    return room >= 0;
  });
  return { ...launch, memory, carried: { ...carried, results } };
}

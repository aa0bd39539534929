// A host's workflow interceptor that holds each tool call back until the workflow gets the signal `go`.
import { condition } from '@temporalio/workflow';

export function interceptors() {
  let mayGo = false;
  return {
    inbound: [
      {
        async handleSignal(input, next) {
          if (input.signalName === 'go') mayGo = true;
          else await next(input);
        },
      },
    ],
    outbound: [
      {
        async scheduleActivity(input, next) {
          if (input.activityType === 'callTool') await condition(() => mayGo);
          return next(input);
        },
      },
    ],
  };
}

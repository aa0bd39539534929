import { Client, Connection } from '@temporalio/client';

// The bare counterpart of `task-agent status`.
const connection = await Connection.connect({ address: process.env.BENCH_TEMPORAL });
const { status } = await new Client({ connection }).workflow.getHandle(process.argv[2] ?? '').describe();
console.log(status.name);
process.exit();

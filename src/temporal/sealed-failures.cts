import common = require('@temporalio/common');

/** Moves a failure's message into a payload, where a codec can reach it. The SDK loads this with `require`. */
export = { failureConverter: new common.DefaultFailureConverter({ encodeCommonAttributes: true }) };

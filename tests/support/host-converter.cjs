// A host's own payload converter and workflow interceptor. The converter is JSON under another name, written backwards.
const { CompositePayloadConverter, UndefinedPayloadConverter } = require('@temporalio/common');

const backwards = {
  encodingType: 'json/backwards',
  toPayload: (value) => ({
    metadata: { encoding: new TextEncoder().encode('json/backwards') },
    data: new TextEncoder().encode(JSON.stringify(value)).reverse(),
  }),
  fromPayload: ({ data }) => JSON.parse(new TextDecoder().decode(Uint8Array.from(data).reverse())),
};

exports.payloadConverter = new CompositePayloadConverter(new UndefinedPayloadConverter(), backwards);
exports.interceptors = () => ({
  outbound: [
    { scheduleActivity: (input, next) => next({ ...input, headers: { host: backwards.toPayload('was here') } }) },
  ],
});

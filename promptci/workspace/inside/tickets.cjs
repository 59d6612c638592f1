// Carries a sample's ticket from a request that a Node server takes to the model calls that it makes for it.
const { AsyncLocalStorage } = require("node:async_hooks");
const http = require("node:http");

const ticket = new AsyncLocalStorage();
const gateway = `${process.env.PROMPTCI_GATEWAY}/`;

const emit = http.Server.prototype.emit;
http.Server.prototype.emit = function (event, request, ...rest) {
  const baggage = event === "request" && request.headers.baggage;
  if (!baggage) return emit.apply(this, arguments);
  // The body arrives in events of the connection, which outlives the request.
  const emitOnRequest = request.emit;
  request.emit = (...what) => ticket.run(baggage, () => emitOnRequest.apply(request, what));
  return ticket.run(baggage, () => emit.call(this, event, request, ...rest));
};

const plainFetch = globalThis.fetch;
if (plainFetch) {
  globalThis.fetch = (resource, options) => {
    const baggage = ticket.getStore();
    if (!baggage || !String(resource?.url ?? resource).startsWith(gateway)) return plainFetch(resource, options);
    const headers = new Headers(options?.headers ?? resource.headers);
    headers.set("baggage", baggage);
    return plainFetch(resource, { ...options, headers });
  };
}

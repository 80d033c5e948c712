import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import * as otel from "@opentelemetry/api";
import { Permanent, tracing } from "onelane";
import { drain, serve } from "./rig.js";

// The least of an SDK behind the real API: a context manager, W3C's header, and spans that are kept.
const spans = [];
const storage = new AsyncLocalStorage();
otel.context.setGlobalContextManager({
  active: () => storage.getStore() ?? otel.ROOT_CONTEXT,
  with: (context, action) => storage.run(context, action),
});
otel.propagation.setGlobalPropagator({
  inject(context, carrier) {
    const { traceId, spanId } = otel.trace.getSpanContext(context);
    carrier.traceparent = `00-${traceId}-${spanId}-01`;
  },
  extract(context, { traceparent }) {
    const [, traceId, spanId] = traceparent?.split("-") ?? [];
    return traceId ? otel.trace.setSpanContext(context, { traceId, spanId }) : context;
  },
});
function startActiveSpan(name, options, context, action) {
  const parent = otel.trace.getSpanContext(context);
  const ids = { traceId: parent?.traceId ?? `trace${spans.length}`, spanId: `span${spans.length}` };
  const span = {
    ...options,
    name,
    parent: parent?.spanId,
    spanContext: () => ids,
    setAttributes: (attributes) => Object.assign(span.attributes, attributes),
    setStatus: (status) => Object.assign(span, { status }),
    recordException() {},
    end: () => Object.assign(span, { ended: true }),
  };
  spans.push(span);
  return otel.context.with(otel.trace.setSpan(context, span), () => action(span));
}
otel.trace.setGlobalTracerProvider({ getTracer: () => ({ startActiveSpan }) });

test("a trace goes from an enqueue to its handler in the job's metadata", async (t) => {
  const client = await serve(t, { middleware: [tracing(otel)] });
  const { id } = await client.enqueue("one", 1, { metadata: { tenant: "a" } });
  await client.enqueueMany([{ kind: "many" }, { kind: "many", metadata: { traceparent: "00-own-theirs-01" } }]);
  assert.deepEqual((await client.jobs.get(id)).metadata, { tenant: "a", traceparent: "00-trace0-span0-01" });

  let active;
  const one = async () => {
    active = otel.trace.getActiveSpan();
    throw new Permanent("no", { code: "quota" });
  };
  await drain(client, { handlers: { one, many: { batch() {} } } });
  const [enqueue, single, batch] = ["enqueue one", "process one", "process many"].map((name) =>
    spans.find((span) => span.name === name),
  );
  assert.deepEqual([enqueue.kind, enqueue.attributes["messaging.message.id"]], [otel.SpanKind.PRODUCER, id]);
  assert.deepEqual(
    [single, single.kind, single.parent, single.status.code, single.attributes["error.type"]],
    [active, otel.SpanKind.CONSUMER, "span0", otel.SpanStatusCode.ERROR, "quota"],
  );
  assert.deepEqual(
    batch.links.map((link) => link.context.spanId),
    ["span1", "theirs"],
  );
  assert.ok(spans.every((span) => span.ended));
});

test("the first middleware is the outermost", async (t) => {
  const layer = (name) => ({
    enqueue: (jobs, next) => next(jobs.map((job) => ({ ...job, payload: job.payload + name }))),
    handle: async (job, next) => (await next(job)) + name,
  });
  const client = await serve(t, { middleware: [layer("a"), layer("b")] });
  const { id } = await client.enqueue("k", "");
  await drain(client, { handlers: { k: (job) => `${job.payload}|` } });
  assert.equal(await client.jobs.result(id), "ab|ba");
});

import { basename } from "node:path";
import { inspect } from "node:util";

/** Prints failures with all that their files wrote, skips, and the summary that scripts/test reads, which `dot` lacks. */
export default async function* report(events) {
  const [written, failed] = [new Map(), new Set()];
  for await (const { type, data } of events) {
    const file = basename(data?.file ?? "");
    if (type === "test:fail") {
      const { error } = data.details;
      failed.add(file);
      yield `✖ ${data.name} (${file}:${data.line})\n${inspect(error.cause ?? error, { depth: 5 })}\n\n`;
    }
    if (type === "test:pass" && data.skip) yield `- ${data.name} (skipped)\n`;
    if (type === "test:stdout" || type === "test:stderr") written.set(file, (written.get(file) ?? "") + data.message);
    if (type === "test:diagnostic") yield `ℹ ${data.message}\n`;
  }
  for (const [file, text] of written) if (failed.has(file)) yield `\n${file} wrote:\n${text}`;
}

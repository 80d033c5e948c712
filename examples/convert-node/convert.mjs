// The job: turning a table of tab-separated values into JSON.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Permanent } from "onelane";

export const QUEUE = "conversions";

/** @param {string} dir @param {string} jobId */
export const uploadPath = (dir, jobId) => join(dir, `${jobId}.tsv`);

/** @param {string} dir @param {string} jobId */
export const resultPath = (dir, jobId) => join(dir, `${jobId}.json`);

/** @param {import("onelane").Client} client @param {string} dir */
export function converter(client, dir) {
  return client.worker({
    queues: [QUEUE],
    concurrency: 2,
    handlers: {
      async convert(job) {
        const text = await readFile(uploadPath(dir, job.id), { encoding: "utf8", signal: job.signal });
        const rows = parse(text);
        await writeFile(resultPath(dir, job.id), JSON.stringify(rows), { signal: job.signal });
        return { rows: rows.length };
      },
    },
  });
}

/** @param {string} text */
function parse(text) {
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  const [names, ...rows] = lines.map((line) => line.split("\t"));
  return rows.map((cells, index) => {
    // No retry would mend it.
    if (cells.length !== names.length) throw new Permanent(`line ${index + 2} does not have ${names.length} cells`);
    return Object.fromEntries(names.map((name, column) => [name, cells[column]]));
  });
}

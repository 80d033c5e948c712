import { writeFile } from "node:fs/promises";
import { promisify } from "node:util";
import express from "express";
import { InvalidError, KeyBusyError, NotFoundError, WrongStateError } from "onelane";
import { QUEUE, resultPath, uploadPath } from "./convert.mjs";

const readBody = promisify(express.raw({ type: () => true, limit: "32mb" }));

/** @param {import("onelane").Client} client @param {string} dir an absolute path */
export function routes(client, dir) {
  const app = express();

  // The X-User header stands in for your own login.
  app.use((request, response, next) => {
    const user = request.get("X-User");
    if (!user) return void response.status(401).json({ error: "say who you are in the X-User header" });
    response.locals.key = `user:${user}`;
    next();
  });

  // The user's one slot is reserved before the upload, so that a second upload is refused before it is read.
  // Nothing has to remember to free it: that happens when the job finishes, is cancelled, or expires unstarted.
  app.post("/conversions", async (request, response) => {
    const { key } = response.locals;
    const slot = { queue: QUEUE, key, exclusive: true, held: true, expiresIn: "1h", maxAttempts: 3 };
    const { id } = await client.enqueue("convert", {}, slot);
    try {
      await readBody(request, response);
      if (!request.body?.length) throw new InvalidError("the upload is empty");
      await writeFile(uploadPath(dir, id), request.body);
    } catch (error) {
      await client.jobs.cancel(id);
      throw error;
    }
    await client.jobs.promote(id);
    response.status(202).json({ id });
  });

  // The active conversion, then the latest that have finished.
  app.get("/conversions", async (_, response) => {
    const mine = [];
    for await (const { id, state, errors } of client.jobs.list({ queue: QUEUE, key: response.locals.key })) {
      mine.push({ id, state, error: state === "failed" ? errors.at(-1)?.message : undefined });
      if (mine.length === 20) break;
    }
    response.json(mine);
  });

  app.get("/conversions/:id/result", async (request, response) => {
    const job = await ownJob(request.params.id, response.locals.key);
    if (job.state !== "done") throw new WrongStateError(`the conversion is ${job.state}`);
    response.sendFile(resultPath(dir, job.id), { dotfiles: "allow" });
  });

  app.post("/conversions/:id/cancel", async (request, response) => {
    const job = await ownJob(request.params.id, response.locals.key);
    await client.jobs.cancel(job.id);
    response.status(204).end();
  });

  /** @param {string} id @param {string} key */
  async function ownJob(id, key) {
    const job = await client.jobs.get(id);
    if (job.queue !== QUEUE || job.key !== key) throw new NotFoundError("not yours");
    return job;
  }

  return app.use(answerError);
}

/** @type {express.ErrorRequestHandler} */
const answerError = (error, _request, response, _next) => {
  if (error instanceof KeyBusyError) {
    response.status(409).json({ error: "you have a conversion under way", id: error.activeJobId });
  } else if (error instanceof WrongStateError) {
    response.status(409).json({ error: error.message });
  } else if (error instanceof NotFoundError) {
    response.status(404).json({ error: "there is no such conversion" });
  } else if (error instanceof InvalidError || error.expose) {
    response.status(error.status ?? 400).json({ error: error.message });
  } else {
    console.error(error);
    response.status(503).json({ error: "please try again" });
  }
};

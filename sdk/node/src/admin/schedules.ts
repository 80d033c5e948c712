import type { Duration } from "../duration.js";
import { type NewJob, wireJob } from "../enqueue/options.js";
import { anything, checkOptions, duration, fields, filled, text } from "../fields.js";
import { isPlainObject } from "../json.js";
import { applyKind } from "../kind.js";
import { type Native, native } from "../naming.js";
import { invalid, renameField } from "../problems.js";
import type * as Wire from "../wire.js";
import { type Api, segment } from "./api.js";

/** When a job is enqueued: by `cron`, or `every` so often. */
export interface NewSchedule {
  cron?: string;
  /** The zone of `cron`, such as `Europe/Paris`. UTC by default. */
  timeZone?: string;
  every?: Duration;
  job: NewJob;
}

/** A schedule, with its next tick and its last. */
export type ScheduleInfo = Native<Wire.Schedule>;

const wireSchedule = fields<Omit<Wire.NewSchedule, "queue">>({
  cron: filled,
  timeZone: filled,
  every: duration,
  job: anything,
});

/** Sets and reads schedules: `client.schedules`. */
export class Schedules {
  readonly #api: Api;

  /** @internal */
  constructor(api: Api) {
    this.#api = api;
  }

  /** Makes or replaces a schedule. It is safe to call at every start. */
  async set(name: string, schedule: NewSchedule): Promise<ScheduleInfo> {
    const timing = wireSchedule(schedule);
    const { queue, ...job } = await scheduledJob(schedule.job);
    const body: Wire.NewSchedule = { ...timing, queue, job };
    return native(await this.#api.call<Wire.Schedule>("PUT", route(name), { body }));
  }

  /** Returns a schedule. */
  async get(name: string): Promise<ScheduleInfo> {
    return native(await this.#api.call<Wire.Schedule>("GET", route(name)));
  }

  /** Yields the schedules, by name. */
  async *list(filter: { prefix?: string } = {}): AsyncGenerator<ScheduleInfo, void> {
    checkOptions(filter, { prefix: text });
    for await (const page of this.#api.pages<Wire.ScheduleList>("/v1/schedules", filter)) yield* native(page).schedules;
  }

  /** Removes a schedule. The jobs that it made stay. */
  async delete(name: string): Promise<void> {
    await this.#api.call("DELETE", route(name), { atMostOnce: true });
  }
}

async function scheduledJob(job: NewJob): Promise<Wire.QueueJob> {
  if (!isPlainObject(job as unknown)) throw invalid("job", "must be an object");
  try {
    return wireJob(await applyKind(job));
  } catch (error) {
    throw renameField(error, (field) => `job.${field}`);
  }
}

function route(name: string): string {
  return `/v1/schedules/${segment(name, "name")}`;
}

import { now } from "../clock.js";
import { invalid } from "../problems.js";
import type { Gate } from "./gate.js";
import type { Meter, MeterName } from "./meters.js";

const TOKEN_BUDGETS = ["input_tokens", "output_tokens", "tokens"];
/** For how long a key's budgets are taken to be as they were. */
const FRESH_FOR = 5000;

/** Finds the budgets that a `fetch` charges nothing to, and that therefore do not limit it. */
export class BudgetCheck {
  readonly #gate: Gate;
  readonly #meter: MeterName | Meter | undefined;
  readonly #passed = new Set<string>();
  #passedUntil = 0;
  #warned = false;

  constructor(gate: Gate, meter: MeterName | Meter | undefined) {
    this.#gate = gate;
    this.#meter = meter;
  }

  /** Refuses a budget of tokens if there is no meter. Any other may be meant for calls that state their cost. */
  async check(key: string): Promise<void> {
    if (typeof this.#meter === "object") return; // a meter of one's own may count any name
    if (now() > this.#passedUntil) {
      this.#passed.clear();
      this.#passedUntil = now() + FRESH_FOR;
    }
    if (this.#passed.has(key)) return;
    const policy = (await this.#gate.getKey(key).catch(() => {}))?.policy; // an outage stops no call that has its pass
    for (const name of Object.keys((policy?.mode !== "off" && policy?.budgets) || {})) this.#judge(name);
    this.#passed.add(key);
  }

  #judge(name: string): void {
    const budget = `the budget ${name} of gate ${this.#gate.name}`;
    if (TOKEN_BUDGETS.includes(name)) {
      if (!this.#meter) throw invalid("meter", `is required, or nothing would be charged to ${budget}`);
    } else if (name !== "requests" && !this.#warned) {
      this.#warned = true;
      process.emitWarning(`onelane: requests are not charged to ${budget}, so it does not limit them`);
    }
  }
}

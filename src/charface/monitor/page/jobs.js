// How a worker's job is shown: its step and progress while it runs, and then its report.

import { $, get, make, rebuild, setText, sleep } from "./common.js";

const POLL_MS = 250;

/** Gives `show` each state of a job on a recording while it runs, and gives the state in which it ends. */
export async function followJob(job, show) {
  while (job.state === "running") {
    show(job);
    await sleep(POLL_MS);
    job = await (await get("export_state", { job: job.job })).json();
  }
  return job;
}

/** `id` starts the ids of its elements. `headline` is what to say unless it is running. */
export function showJob(id, { state, step, fraction = 0, notes = [], warnings = [] }, headline) {
  setText($(`${id}-state`), state === "running" ? `${step}…` : headline);
  Object.assign($(`${id}-progress`), { value: fraction, hidden: state !== "running" });
  rebuild($(`${id}-report`), [notes, warnings], () => [
    ...warnings.map((text) => make("li", { className: "warning" }, text)),
    ...notes.map((text) => make("li", { className: "quiet" }, text)),
  ]);
}

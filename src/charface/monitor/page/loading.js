// The take or file that is being processed for the player: its progress, and Cancel.

import { $, keepaliveCommand, setText, upload } from "./common.js";
import { followJob } from "./jobs.js";

let current = null; // its name and, while a worker has it, that job's number

const cancel = (job) => job && keepaliveCommand(`cancel_export?job=${job}`, {});

function show(step, fraction) {
  setText($("loading-state"), `${step} ${current.name}…`);
  if (fraction) $("loading-progress").value = fraction;
  else $("loading-progress").removeAttribute("value");
}

/** Gives a token for `isLoading`. What was loading before is cancelled. */
export function beginLoading(name) {
  cancel(current?.job);
  current = { name };
  show("Opening");
  $("loading").hidden = false;
  return current;
}

export const isLoading = (load) => load === current;

export function endLoading() {
  cancel(current?.job);
  current = null;
  if ($("loading").contains(document.activeElement)) $("head").focus();
  $("loading").hidden = true;
}

/** Has a worker process a file, and gives the job as it ended. */
export async function loadFile(load, file, fps) {
  const started = await (await upload("play_file", file, { fps })).json();
  load.job = started.job;
  if (!isLoading(load)) cancel(load.job);
  const ended = await followJob(started, ({ step, fraction }) => isLoading(load) && show(fraction ? step : "Opening", fraction));
  load.job = null;
  return ended;
}

$("cancel-loading").onclick = endLoading;
addEventListener("pagehide", endLoading);

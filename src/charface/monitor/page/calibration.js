// Guided calibration: its cues, and starting, cancelling and undoing it.

import { $, command, handler, onPageHide, keepaliveCommand, pressOnce, setText, toast } from "./common.js";
import { reveal } from "./panels.js";

/** A calibration goes on only while the tab that began it asks for its cues, under this name. */
export const TAB = crypto.randomUUID();

let currentCue = null;
let currentPerformer = null;
let began = false; // whether this tab has begun one

export function showCalibration(cue, performer) {
  const before = currentCue;
  [currentCue, currentPerformer] = [cue, performer];
  document.body.classList.toggle("calibrating", Boolean(cue));
  $("cue").hidden = !cue;
  if (before && !cue) {
    $("head").focus(); // not Calibrate, which a second press would hit
    if (!before.done) toast("The calibration was cancelled, and the profile is as it was.", { stay: true });
  }
  if (!cue) return;
  if (!before) $("cue-end").focus();
  setText($("cue-step"), cue.done ? "" : cue.step ? `Pose ${cue.step} of ${cue.steps}` : "Rest");
  setText($("cue-prompt"), cue.prompt);
  setText($("cue-note"), cue.note);
  $("cue-note").className = cue.note.length > 60 ? "long" : "";
  setText($("cue-end"), cue.done ? "Done" : "Cancel");
  $("cue-undo").hidden = !cue.stored_for;
}

const calibrate = (neutral_only) => handler(async () => {
  if (!$("pace").checkValidity()) {
    reveal($("pace"));
    return $("pace").reportValidity();
  }
  began = true;
  toast("");
  await command("calibrate", { performer: currentPerformer.name, neutral_only, pace: Number($("pace").value), tab: TAB });
});

async function undo(performer) {
  const { restored } = await command("undo_profile", { performer });
  const name = performer.slice(0, 60);
  toast(restored ? `Undone: ${name} has the previous profile again` : `Undone: ${name} has no profile, as before`);
}

$("calibrate").onclick = calibrate(false);
$("set-rest").onclick = calibrate(true);
$("cue-end").onclick = handler(() => command("end_calibration"));
addEventListener("keydown", (event) => event.key === "Escape" && currentCue && $("cue-end").click(), { capture: true });
$("cue-undo").onclick = handler(() => pressOnce($("cue-undo"), async () => {
  await undo(currentCue.stored_for);
  await command("end_calibration");
}));
$("undo-profile").onclick = handler(() => pressOnce($("undo-profile"), () => undo(currentPerformer.name)));
onPageHide(() => began && keepaliveCommand("leave_calibration", { tab: TAB }));

// The page asks for each update once it has shown the last, so a slow tab builds up no queue.

import { $, command, get, handler, make, repeat, setText, sleep, toast } from "./common.js";
import { headPainter } from "./head.js";
import { buildMeters, showPicture, showReadings } from "./inputs.js";
import { goLive, listTakes, playbackFrame } from "./takes.js";
import { loadTuning, saveTuning, showChannelGain } from "./tuning.js";

let status = null; // the daemon's, or null while it is away
let chosen = ""; // a performer's name
let channel = "JawOpen";
let tunedFor = null;
let problemsShown = "";

const performer = () => status?.performers.find((one) => one.name === chosen);
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

function showProblems(problems) {
  if (problemsShown === (problemsShown = JSON.stringify(problems))) return;
  $("problems").replaceChildren(...problems.map((text) => make("p", {}, text)));
}

function showPerformers(everyone) {
  const list = $("performers");
  while (list.children.length > everyone.length) list.lastChild.remove();
  everyone.forEach((one, index) => {
    const card = list.children[index] ?? list.appendChild(make("button", {}, make("b"), make("span")));
    const loss = ((100 * one.lost) / Math.max(one.lost + one.packets, 1)).toFixed(1);
    const source = (one.label ?? one.source) + (one.sender === one.source ? "" : ` (${one.sender})`);
    const face = { tracking: "face found" }[one.state] ?? one.state;
    const facts = [source, `${one.rate.toFixed(0)} Hz`, `${loss}% lost`, face, one.calibrated ? "calibrated" : "no profile"];
    if (one.solving) facts.push("solving");
    if (one.absent?.length) facts.push(`${one.absent.length} channels absent`);
    card.title = one.absent?.length ? `Its app does not send ${one.absent.join(", ")}` : "";
    setText(card.firstChild, one.name.slice(0, 60));
    setText(card.lastChild, facts.join(" · "));
    card.lastChild.className = one.state === "tracking" ? "quiet" : "quiet bad";
    card.ariaPressed = one.name === chosen;
    card.onclick = () => (chosen = one.name);
  });
}

function showCalibration(cue) {
  const [began, ended] = [cue && $("cue").hidden, !cue && !$("cue").hidden];
  document.body.classList.toggle("calibrating", Boolean(cue));
  $("cue").hidden = !cue;
  if (ended) $("calibrate").focus();
  if (!cue) return;
  if (began) $("cue-end").focus();
  setText($("cue-step"), cue.done ? "" : cue.step ? `Pose ${cue.step} of ${cue.steps}` : "Rest");
  setText($("cue-prompt"), cue.prompt);
  setText($("cue-note"), cue.note);
  $("cue-note").className = cue.note.length > 60 ? "long" : "";
  setText($("cue-end"), cue.done ? "Done" : "Cancel");
}

function show(state) {
  status = state.status;
  const everyone = status?.performers ?? [];
  if (!performer()) chosen = everyone[0]?.name ?? "";
  setText($("link"), status ? "Daemon connected" : "No daemon");
  $("link").classList.toggle("on", Boolean(status));
  const unanswered = status?.inputs?.filter((row) => row.phone && row.advice).map((row) => row.advice) ?? [];
  showProblems(status ? [...status.problems, ...unanswered] : [state.fault]);
  showPerformers(everyone);
  showReadings(performer() && state.readings, channel);
  showCalibration(state.calibration);
  $("steps").hidden = everyone.length > 0 || !$("player").hidden || Boolean(state.calibration);
  setText($("target"), status?.livelink.join(" or ") ?? "");
  setText($("record"), status?.recording ? `Stop ${clock(status.recording.seconds)}` : "Record");
  $("sound").hidden = !status?.sound;
  if (status?.sound) setText($("microphone"), status.sound.name), ($("level").value = status.sound.level);
  $("record").classList.toggle("on", Boolean(status?.recording));
  for (const id of ["record", "save"]) $(id).disabled = !status;
  for (const id of ["calibrate", "set-rest", "recentre"]) $(id).disabled = !performer();
  $("takes").inert = $("tuning").inert = $("channel-gain").inert = !status;
  const tuningIsFor = status ? chosen : null;
  if (tunedFor !== (tunedFor = tuningIsFor) && status) handler(() => loadTuning(performer(), channel))();
}

function chooseChannel(name) {
  setText($("channel"), (channel = name));
  showChannelGain(name);
}

const calibrate = (neutral_only) =>
  handler(() => command("calibrate", { performer: chosen, neutral_only, pace: Number($("pace").value) }));
$("calibrate").onclick = calibrate(false);
$("set-rest").onclick = calibrate(true);
$("cue-end").onclick = handler(() => command("end_calibration"));
$("cue").onkeydown = (event) => event.key === "Escape" && $("cue-end").click();
$("recentre").onclick = handler(() => command("recentre", { performer: chosen }));
$("save").onclick = handler(async () => toast(`Saved to ${await saveTuning()}`));
$("shoot").onsubmit = handler(async () => {
  if (status.recording) {
    const { take, warning } = await command("record_stop");
    toast(warning ?? `Saved ${take}`);
  } else goLive(), await command("record_start", { slate: $("slate").value });
  await listTakes(() => chosen);
});

let mesh;
while (!(mesh = await get("mesh").then((reply) => reply.json(), () => null))) await sleep(700);
const paint = headPainter($("head"), mesh);
if (!paint) toast("This browser has no WebGL 2, so the head cannot be shown");
buildMeters(mesh, chooseChannel);
chooseChannel(channel);

repeat(60, async () => show(await (await get("state", { performer: chosen, channel })).json()),
  () => show({ status: null, fault: "The monitor has stopped. This page goes on when it is back." }));
repeat(25, async () => {
  const frame = playbackFrame();
  const reply = await get("pose", frame === null ? { performer: chosen } : { frame });
  const positions = new Float32Array(await reply.arrayBuffer());
  if (positions.length !== mesh.colours.length) location.reload(); // it came back with another head
  paint?.(positions);
});
repeat(100, async () => showPicture(performer()?.source === "webcam" ? await (await get("picture")).json() : {}));
repeat(2000, async () => status && listTakes(() => chosen));

// The page asks for each update once it has shown the last, so a slow tab builds up no queue.

import { showBodyState, showStickFigure } from "./body.js";
import { TAB, showCalibration } from "./calibration.js";
import { drawPose, loadMesh, showCharacter } from "./character.js";
import { $, command, pollErrors, get, handler, pressOnce, poll, setText, sleep, toast } from "./common.js";
import { loadKinds, showDevices } from "./devices.js";
import "./drops.js";
import { showFaceOffer, testQuery } from "./face.js";
import { buildMeters, showPicture, showReadings } from "./inputs.js";
import "./install.js";
import { problemsOf, showNotices, showProblems } from "./notices.js";
import "./panels.js";
import { isVoice, showPerformers } from "./performers.js";
import { followCapture, goLive, playbackQuery } from "./player.js";
import { listTakes } from "./takes.js";
import { clock } from "./timeline.js";
import { refreshSettings, saveSettings, settings, showBodySwitch, showLipSync, showTuning, unsaved } from "./tuning.js";

let status = null; // the daemon's, or null while it is away
let chosen = ""; // a performer's name
let channel = "JawOpen";
let stickFigure = false; // whether there is a body that the model cannot show
let currentTake; // the take that is being recorded

const performer = () => status?.performers.find((one) => one.name === chosen);
const seesCamera = () => Boolean(settings?.webcam.source && performer() && (performer().source === "webcam" || status.body?.state === "on"));

function show(state) {
  const justConnected = state.status && !status;
  status = state.status;
  const performers = status?.performers ?? [];
  if (!performer() && performers.length) chosen = performers[0].name;
  setText($("link"), status ? (state.waiting ? "Waiting for the daemon" : "Daemon connected") : "No daemon");
  $("link").classList.toggle("on", Boolean(status) && !state.waiting);
  showProblems([state.fault, ...(status ? [...problemsOf(status), ...pollErrors.values()] : [])]);
  showNotices(status);
  $("pairing").hidden = !state.refused;
  showCharacter(state);
  showFaceOffer(state.face);
  showDevices(status);
  showTuning(performer(), channel);
  showLipSync(performers);
  showBodySwitch(performers);
  showBodyState(status);
  stickFigure = Boolean(state.stick_figure);
  showPerformers(status, chosen, (name) => (chosen = name));
  showReadings(performer() && state.readings, channel);
  followCapture(status?.recording, state.calibration);
  showCalibration(state.calibration, performer());
  setText($("record"), status?.recording ? `Stop ${clock(status.recording.seconds)}` : "Record");
  $("sound").hidden = !status?.sound;
  if (status?.sound) {
    setText($("microphone"), status.sound.name);
    $("level").value = status.sound.level;
  }
  $("record").classList.toggle("on", Boolean(status?.recording));
  document.body.classList.toggle("recording", Boolean(status?.recording));
  setText($("unsaved"), status && unsaved ? "Unsaved changes" : "");
  for (const id of ["record", "save"]) $(id).disabled = !status;
  for (const id of ["calibrate", "set-rest", "undo-profile", "recentre"]) $(id).disabled = !performer() || isVoice(performer());
  for (const id of ["takes", "tuning", "channel-gain", "devices"]) $(id).inert = !status;
  const takeChanged = currentTake !== status?.recording?.take;
  currentTake = status?.recording?.take;
  if (justConnected || takeChanged) refresh().catch(() => {}); // its own poll reports any error
}

const refresh = () => Promise.all([listTakes(status), status && refreshSettings()]);

function chooseChannel(name) {
  channel = name;
  setText($("channel"), name);
}

$("recentre").onclick = handler(async () => {
  await command("recentre", { performer: chosen });
  toast("Re-centring. Hold still, with your face at rest.");
});
$("save").onclick = handler(async () => {
  const { path, warnings } = await saveSettings();
  toast([`Saved to ${path}`, ...warnings].join(". "), { failed: warnings.length > 0 });
});
$("pairing").onsubmit = handler(async () => {
  await command("pair", { line: $("pairing-line").value });
  $("pairing-line").value = "";
  toast("Trying that line");
});

/** Waits for the status, which lags a command. Until then, a second press would repeat that command. */
async function untilRecording(wanted) {
  const deadline = performance.now() + 5000;
  while (status && Boolean(status.recording) !== wanted && performance.now() < deadline) await sleep(20);
}

async function startTake() {
  goLive();
  await command("record_start", { slate: $("slate").value });
  if (!status?.performers.length) toast("Recording, but no face is coming in", { failed: true });
  await untilRecording(true);
}

async function stopTake() {
  const { take, warning, dropped } = await command("record_stop");
  const lost = dropped ? `Saved ${take}, but the disk lost ${dropped} packets of it` : null;
  toast(warning ?? lost ?? `Saved ${take}`, { failed: Boolean(warning ?? lost) });
  await untilRecording(false);
}

// Enter in the Slate field only ever starts a take.
$("shoot").onsubmit = handler(async () => {
  if (status?.recording) toast("That slate is for the next take. This one goes on until you press Stop.");
  else if (status) await pressOnce($("record"), startTake);
});
$("record").onclick = handler(async (event) => {
  const byPointer = event.detail > 0;
  if (byPointer) $("record").blur(); // or a later Space, meant to scroll, would press it again
  if (event.detail > 1) return; // the second half of a double click, however slow
  await pressOnce($("record"), status.recording ? stopTake : startTake);
});

let mesh;
while (!(mesh = await loadKinds().then(loadMesh).catch((error) => showProblems([error.message])))) await sleep(700);
buildMeters(mesh, chooseChannel);
chooseChannel(channel);

poll(60, async () => show(await (await get("state", { performer: chosen, channel, tab: TAB })).json()),
  (error) => show({ status: null, fault: error.message }));
poll(25, async () => {
  const played = playbackQuery();
  await drawPose(played ?? testQuery() ?? { performer: chosen }).catch((error) => {
    if (!played) throw error;
    if (playbackQuery()?.playback !== played.playback) return;
    goLive();
    toast(error.message, { failed: true });
  });
});
poll(100, async () => showPicture(seesCamera() ? await (await get("picture")).json() : {}));
poll(33, async () => showStickFigure(stickFigure ? await (await get("skeleton", playbackQuery() ?? { performer: chosen })).json() : {}));
poll(2000, refresh);

// Plays one performer of a take, or a dropped recording, on the character, and edits the take's mark.

import { $, command, get, handler, onPageHide, setText, sleep, toast } from "./common.js";
import { beginLoading, endLoading, isLoading, loadFile } from "./loading.js";
import { changeMark, draftNote, markOf, nameOf, onMarks, saveDrafts } from "./marks.js";
import { FPS, onTimeline, showPlayhead, showRange, showTake } from "./timeline.js";

const MAX_FILE_BYTES = 100e6; // as the server has it
const TYPING_PAUSE_MS = 1500;
const sound = document.body.appendChild(new Audio());
let playback = null; // its times are seconds on the take's timeline, from Record
let editing = null; // the field that holds what is being typed
let lastTyped = -Infinity;
let capturing = null; // the take that is being recorded, or true during a calibration

/** The take that is being played, if any. */
export const playing = () => playback?.take;

function range() {
  const [start, end] = markOf(playback.take).trim;
  return [Math.min(start, playback.length), Math.min(end || Infinity, playback.length)];
}

function seek(seconds) {
  playback.at = seconds;
  if (playback.sound) sound.currentTime = seconds;
}

function pause(paused) {
  Object.assign(playback, { paused, then: performance.now() / 1000 });
  $("pause").textContent = paused ? "Play" : "Pause";
  if (paused || capturing || !playback.sound) return sound.pause();
  sound.play().catch((error) => error.name === "AbortError" || toast(`The sound does not play: ${error.message}`, { failed: true }));
}

/** What to ask the server for, or null for the live face. The sound keeps the time while it plays. */
export function playbackQuery() {
  if (!playback) return null;
  const now = performance.now() / 1000;
  if (!playback.paused) {
    playback.at = sound.paused ? playback.at + now - playback.then : sound.currentTime;
    const [start, end] = range();
    if (playback.at < start - 0.05 || playback.at >= end) {
      seek(start);
      pause(false);
    }
  }
  playback.then = now;
  showPlayhead(playback.at);
  setText($("position"), `${playback.at.toFixed(2)} of ${playback.length.toFixed(2)} s`);
  return { playback: playback.playback, frame: Math.round((playback.at - playback.offset) * FPS) };
}

export function goLive() {
  editing?.blur(); // what was typed goes to the take for which it was typed
  editing = null;
  endLoading();
  sound.pause();
  URL.revokeObjectURL(sound.src);
  playback = null;
  $("player").hidden = true;
}

/** A take or a calibration that begins, from anywhere, ends playback. While it lasts, no sound is played. */
export function followCapture(recording, calibration) {
  const before = capturing;
  capturing = recording ? recording.take ?? true : Boolean(calibration);
  if (capturing === before) return;
  if (capturing) return goLive();
  if (!playback) return;
  seek(playback.at);
  pause(playback.paused);
}
onPageHide(() => playback && pause(true)); // a hidden tab would not learn of a take that begins

/** Changes the model that is shown. A take is mapped for one character, so it is then played anew. */
export async function changeModel(change) {
  const before = playback;
  goLive();
  try {
    return await change();
  } finally {
    if (before) await play(before.take, before.performer);
  }
}

function showMark() {
  if (!playback) return;
  const { good, note, trim } = markOf(playback.take);
  const [name, who] = [nameOf(playback.take), playback.performer];
  const isNamedAfterIt = name.split("/").pop().startsWith(`${who}.`); // as a sound's performer is
  setText($("playing"), playback.take.file || isNamedAfterIt ? name : `${name}: ${who}`);
  $("whole").parentNode.hidden = Boolean(playback.take.file);
  $("timeline").classList.toggle("untrimmed", Boolean(playback.take.file));
  showRange(range());
  $("good").checked = good;
  for (const [id, value] of [["note", note], ["trim-in", trim[0]], ["trim-out", trim[1] || ""]]) {
    if ($(id) !== editing && $(id).value !== String(value)) $(id).value = value;
  }
}
onMarks(showMark);

/** Gives the server's reply and its sound, or nothing once `load` has been given up. */
async function fetchPlayback(load, take, performer) {
  const reply = take.file
    ? await loadFile(load, take.file, FPS)
    : await command("play", { take: take.name, id: take.id, performer, fps: FPS });
  if (!isLoading(load)) return {};
  if (!reply.playback) throw new Error(reply.warnings?.join(". ") ?? `${take.name} was not played, since another tab took over`);
  return { reply, wav: reply.sound && (await (await get("sound", { playback: reply.playback })).blob()) };
}

/** `take` is a name and an id, as the list has them, or a name and a `file`, which has no mark. */
export async function play(take, performer) {
  toast("");
  const load = beginLoading(take.name);
  const { reply, wav } = await fetchPlayback(load, take, performer).catch((error) => {
    if (!isLoading(load)) return {};
    endLoading();
    throw error;
  });
  while (editing && performance.now() - lastTyped < TYPING_PAUSE_MS) await sleep(100);
  if (!isLoading(load)) return;
  goLive();
  if (wav) sound.src = URL.createObjectURL(wav);
  playback = { ...reply, take };
  showTake(playback.length, wav);
  showMark();
  seek(range()[0]);
  pause(false);
  $("player").hidden = false;
  $("pause").focus();
  toast(reply.warnings.join(". "), { failed: true });
}

export async function playFile(file) {
  if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is over the limit of 100 MB. Put it in the take folder`);
  await play({ name: file.name, file });
}

/** An event handler that changes only the parts of the mark that `changes()` names. */
const mark = (changes) => handler(async () => {
  const wanted = changes();
  editing = null;
  const lateIn = wanted.trim_in > 0 && wanted.trim_in >= playback.length;
  if (lateIn || wanted.trim_out > playback.length + 0.005) { // the length is shown to 0.01 s
    showMark();
    throw new Error(`${lateIn ? "In" : "Out"} is past the take's end, at ${playback.length.toFixed(2)} s`);
  }
  await changeMark(playback.take, wanted);
  if ($("toast").className === "failed") toast("");
});
const currentSeconds = () => Number(Math.min(playback.at, playback.length).toFixed(3));

function secondsIn(field) {
  if (field.validity.valid) return Number(field.value);
  editing = null;
  showMark();
  throw new Error("In and Out are seconds, from 0 up");
}

for (const field of [$("note"), $("trim-in"), $("trim-out")]) {
  field.addEventListener("input", () => ([editing, lastTyped] = [field, performance.now()]));
  field.addEventListener("blur", () => (editing = null));
}
$("note").oninput = () => draftNote(playback.take, $("note").value);
$("note").onchange = handler(() => {
  editing = null;
  return saveDrafts();
});
$("good").onchange = mark(() => ({ good: $("good").checked }));
$("trim-in").onchange = mark(() => ({ trim_in: secondsIn($("trim-in")) }));
$("trim-out").onchange = mark(() => ({ trim_out: secondsIn($("trim-out")) }));
$("set-in").onclick = mark(() => ({ trim_in: currentSeconds() }));
$("set-out").onclick = mark(() => ({ trim_out: currentSeconds() }));
$("whole").onclick = mark(() => ({ trim: [0, 0] }));
$("pause").onclick = () => pause(!playback.paused);
onTimeline({
  seek(seconds) {
    pause(true);
    seek(seconds);
    showPlayhead(seconds);
  },
  trim: (changes) => playback && mark(() => changes)(),
});
$("player").onkeydown = (event) => {
  const { key, target, repeat, altKey, ctrlKey, metaKey } = event;
  if (target.matches("input") || altKey || ctrlKey || metaKey) return;
  const id = { " ": target.role === "slider" && "pause", i: "set-in", o: "set-out" }[key.toLowerCase()];
  if (!id || $(id).parentNode.hidden) return;
  event.preventDefault();
  if (!repeat) $(id).click();
};
$("go-live").onclick = () => {
  goLive();
  $("head").focus(); // not Record, which a second press would hit
};

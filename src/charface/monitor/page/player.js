// Plays one performer of a take on the head, with its sound, and edits the take's mark.

import { $, command, get, handler, setText, toast } from "./common.js";

const FPS = 30;
const sound = document.body.appendChild(new Audio());
let playback = null; // its times are seconds from Record

const range = () => [Math.min(playback.trim[0], playback.length), Math.min(playback.trim[1] || Infinity, playback.length)];

function seek(seconds) {
  playback.at = seconds;
  if (playback.sound) sound.currentTime = seconds;
}

function pause(paused) {
  Object.assign(playback, { paused, then: performance.now() / 1000 });
  $("pause").textContent = paused ? "Play" : "Pause";
  if (paused || !playback.sound) return sound.pause();
  sound.play().catch((error) => error.name === "AbortError" || toast(`The sound does not play: ${error.message}`, { failed: true }));
}

/** What to ask the server for, or null for the live face. The sound keeps the time while it plays. */
export function playbackQuery() {
  if (!playback) return null;
  const now = performance.now() / 1000;
  if (!playback.paused) {
    playback.at = sound.paused ? playback.at + now - playback.then : sound.currentTime;
    const [start, end] = range();
    if (playback.at < start - 0.05 || playback.at >= end) seek(start), pause(false);
  }
  playback.then = now;
  $("scrub").value = Math.round(playback.at * FPS);
  setText($("position"), `${playback.at.toFixed(2)} of ${playback.length.toFixed(2)} s`);
  return { playback: playback.playback, frame: Math.round((playback.at - playback.offset) * FPS) };
}

export function goLive() {
  sound.pause();
  URL.revokeObjectURL(sound.src);
  playback = null;
  $("player").hidden = true;
}

/** Changes who is on the stage. A take is mapped for one character, so it is then played anew. */
export async function recasting(change) {
  const before = playback;
  goLive();
  try {
    return await change();
  } finally {
    if (before) await play(before.take, before.performer, before.mark);
  }
}

function showMark({ good = false, note = "", trim = [0, 0] } = {}) {
  playback.trim = trim;
  $("good").checked = good;
  if (document.activeElement !== $("note")) $("note").value = note;
  $("trim-in").value = trim[0];
  $("trim-out").value = trim[1] || "";
  playback.mark = { good, note, trim };
}

export async function play(take, performer, mark) {
  toast(`Processing ${take}`, { stay: true });
  const reply = await command("play", { take, performer, fps: FPS });
  const wav = reply.sound && (await (await get("sound", { playback: reply.playback })).blob());
  goLive();
  if (wav) sound.src = URL.createObjectURL(wav);
  playback = { ...reply, take, length: reply.offset + (reply.frames - 1) / FPS };
  showMark(mark);
  seek(range()[0]);
  pause(false);
  $("playing").textContent = `${take}: ${reply.performer}`;
  $("scrub").max = Math.round(playback.length * FPS);
  $("player").hidden = false;
  $("pause").focus();
  toast(reply.warnings.map((warning) => `${take}: ${warning}`).join(". "), { failed: true });
}

let marking = Promise.resolve();
/** `changes()` is asked in its turn, so that Out builds on an In that is still on its way. */
const mark = (changes) => handler(() => {
  const [own, wanted] = [playback, changes()];
  return (marking = marking.catch(() => {}).then(async () => {
    try {
      const trim = wanted.trim?.map((seconds, end) => seconds ?? own.trim[end]);
      if (trim?.[0] >= own.length) throw new Error(`In is past the take's end, at ${own.length.toFixed(2)} s`);
      if (trim?.[1] && trim[1] <= trim[0]) throw new Error("Out must be later than In");
      own.mark = await command("mark", { take: own.take, ...wanted, trim });
      toast("");
      dispatchEvent(new Event("marked"));
    } finally {
      if (own === playback) showMark(own.mark);
    }
  }));
});
const here = () => Number(playback.at.toFixed(3));

$("good").onchange = mark(() => ({ good: $("good").checked }));
$("note").onchange = mark(() => ({ note: $("note").value }));
$("trim-in").onchange = mark(() => ({ trim: [Number($("trim-in").value), null] }));
$("trim-out").onchange = mark(() => ({ trim: [null, Number($("trim-out").value)] }));
$("set-in").onclick = mark(() => ({ trim: [here(), null] }));
$("set-out").onclick = mark(() => ({ trim: [null, here()] }));
$("whole").onclick = mark(() => ({ trim: [0, 0] }));
$("pause").onclick = () => pause(!playback.paused);
$("scrub").oninput = () => (pause(true), seek($("scrub").value / FPS));
$("go-live").onclick = () => (goLive(), $("record").focus());

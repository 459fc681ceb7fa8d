// The list of takes, their playback on the head, and their download.

import { $, command, handler, make, post, toast } from "./common.js";

const FPS = 30;
let playback = null;
let listed = "";

/** The frame that the head should show, or null for the live face. */
export function playbackFrame() {
  if (!playback) return null;
  const now = performance.now() / 1000;
  if (!playback.paused) playback.frame = (playback.frame + (now - playback.then) * FPS) % playback.frames;
  playback.then = now;
  return ($("scrub").value = Math.floor(playback.frame));
}

function pause(paused) {
  playback.paused = paused;
  $("pause").textContent = paused ? "Play" : "Pause";
}

export function goLive() {
  playback = null;
  $("player").hidden = true;
}

async function play(take, performer) {
  toast(`Processing ${take}`);
  const reply = await command("play", { take, performer, fps: FPS });
  playback = { frames: reply.frames, frame: 0, then: performance.now() / 1000 };
  pause(false);
  $("playing").textContent = `${take}: ${reply.performer}`;
  $("scrub").max = reply.frames - 1;
  $("player").hidden = false;
  $("toast").hidden = true;
}

async function download(take, performer) {
  toast(`Processing ${take}`);
  const href = URL.createObjectURL(await (await post("csv", { take, performer, fps: Number($("fps").value) })).blob());
  make("a", { href, download: `${take.replace(/\.\w+$/, "")}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  $("toast").hidden = true;
}

export async function listTakes(chosenPerformer) {
  const { takes, free, marks = {} } = await command("takes");
  $("disk").textContent = `${(free / 1e9).toFixed(1)} GB free`;
  if (listed === (listed = JSON.stringify([takes, marks]))) return; // rebuilding would lose the keyboard's place
  const button = (label, action, take) =>
    make("button", { ariaLabel: `${label} ${take}`, onclick: handler(() => action(take, chosenPerformer())) }, label);
  $("takes").replaceChildren(...takes.map((take) =>
    make("li", {}, make("span", {}, marks[take]?.good ? `★ ${take} ` : `${take} `, make("i", { className: "quiet" }, marks[take]?.note ?? "")), button("Play", play, take), button("CSV", download, take))));
}

$("pause").onclick = () => pause(!playback.paused);
$("scrub").oninput = () => (pause(true), (playback.frame = Number($("scrub").value)));
$("go-live").onclick = goLive;

// The list of takes, each with its own performers, and their download.

import { $, command, handler, make, post, rebuild, setText, toast } from "./common.js";
import { play } from "./player.js";

const casts = new Map(); // by take: its performers, or why it has none
const rows = new Map();
let marks = {};
let recording = null;
let asking = Promise.resolve();

async function download(take, performer) {
  toast(`Processing ${take}`, { stay: true });
  const [start, end] = (await command("takes")).marks[take]?.trim ?? [0, 0];
  const reply = await post("csv", { take, performer, start, end: end || null, fps: Number($("fps").value), target: $("csv-target").value });
  const name = decodeURIComponent(reply.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await reply.blob());
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  const warnings = decodeURIComponent(reply.headers.get("X-Warnings"));
  toast(warnings ? `Downloaded ${name}, but ${warnings}` : `Downloaded ${name}`, { failed: Boolean(warnings) });
}

// To name a take's performers the daemon reads all of it, so only those in sight are asked for.
const inSight = new IntersectionObserver((entries) => entries.forEach(({ target, isIntersecting }) => {
  target.inSight = isIntersecting;
  if (isIntersecting) showTake(target.take);
}), { root: $("takes"), rootMargin: "100px" });

function askFor(take) {
  casts.set(take, "Reading...");
  asking = asking.then(async () => {
    const cast = await command("take", { take }).then((reply) => reply.performers, (error) => error.message);
    if (casts.has(take)) casts.set(take, cast.length ? cast : "Nobody performs in it"), showTake(take);
  });
}

function showTake(take) {
  const row = rows.get(take);
  if (!row) return;
  if (take === recording) casts.delete(take);
  else if (row.inSight && !casts.has(take)) askFor(take);
  const [cast, mark] = [casts.get(take) ?? (take === recording ? "Recording" : ""), marks[take]];
  const button = (label, performer, action) =>
    make("button", { ariaLabel: `${label} ${take}, ${performer}`, onclick: handler(() => action(take, performer, marks[take])) }, label);
  const trim = mark?.trim && `${mark.trim[0]} s to ${mark.trim[1] ? `${mark.trim[1]} s` : "the end"}`;
  rebuild(row, [cast, mark], () => [
    make("p", {}, mark?.good ? `★ ${take} ` : `${take} `, make("i", { className: "quiet" }, [trim, mark?.note].filter(Boolean).join(" · "))),
    make("div", {}, ...(Array.isArray(cast)
      ? cast.map((who) => make("div", {}, make("span", {}, who.slice(0, 60)), button("Play", who, play), button("CSV", who, download)))
      : [make("span", { className: "quiet" }, cast)])),
  ]);
}

/** `status` is the daemon's. Another daemon, or the same one restarted, may have other takes. */
export async function listTakes(status) {
  if (!status) return casts.clear();
  const reply = await command("takes");
  [marks, recording] = [reply.marks ?? {}, status.recording?.take];
  setText($("disk"), `${(reply.free / 1e9).toFixed(1)} GB free`);
  for (const [take, row] of rows) {
    if (!reply.takes.includes(take)) inSight.unobserve(row), rows.delete(take), casts.delete(take);
  }
  for (const take of reply.takes.filter((each) => !rows.has(each))) inSight.observe(rows.set(take, make("li", { take })).get(take));
  rebuild($("takes"), reply.takes, () => reply.takes.map((take) => rows.get(take)));
  reply.takes.forEach(showTake);
}

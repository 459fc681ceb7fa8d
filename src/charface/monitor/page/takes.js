// The list of takes, each with its own performers: searching it, and downloading from it.

import { $, Unreachable, command, handler, make, post, pressOnce, saveFile, serialQueue, rebuild, setText, toast } from "./common.js";
import { fetchTakes, markOf, onList, onMarks } from "./marks.js";
import { play } from "./player.js";
import { beginRename, dateText, deleteTake, showBin } from "./take_edits.js";
import { clock } from "./timeline.js";

const ROWS_AT_A_TIME = 50;
const READING = "Reading…";
const HINTS = {
  Play: "Play it on the character",
  CSV: "Download the face's curves",
  glb: "Download the finished shot",
  BVH: "Download the body's motion",
  Rename: "Rename",
  Delete: "Delete, with Undo",
};
const asked = new Map(); // by `rowKey`: the daemon's answer on a take that it had not read, or why it has none
const rows = new Map(); // by `rowKey`
const enqueue = serialQueue();
const actions = new Map([["Play", play], ["CSV", download]]); // for each performer, by label
let list = { takes: [], folder: "" };
let rowLimit = ROWS_AT_A_TIME;
let recording = null; // that take's name

const rowKey = (take) => `${take.id} ${take.name}`; // a copy has the same id, but its own mark

async function download(take, performer) {
  toast(`Processing ${take.name}`, { stay: true });
  const format = { fps: Number($("fps").value), target: $("csv-target").value };
  await fetchTakes();
  const [start, end] = markOf(take).trim;
  const reply = await post("csv", { take: take.name, id: take.id, performer, start, end: end || null, ...format });
  const name = decodeURIComponent(reply.headers.get("Content-Disposition").split("''")[1]);
  saveFile(await reply.blob(), name);
  const warnings = decodeURIComponent(reply.headers.get("X-Warnings"));
  toast(warnings ? `Downloaded ${name}, but ${warnings}` : `Downloaded ${name}`, { failed: Boolean(warnings) });
}

/** Adds a button beside each performer's Play and CSV. `action` is given the take and the performer. */
export const addDownload = (label, action) => actions.set(label, action);

// To name a new take's performers the daemon reads all of it, so only visible rows are asked for.
const visibility = new IntersectionObserver((entries) => entries.forEach(({ target, isIntersecting }) => {
  target.visible = isIntersecting;
  if (isIntersecting) showRow(target);
}), { root: $("take-list"), rootMargin: "100px" });

async function fetchDetails(row) {
  const [{ take }, key, answer] = [row, rowKey(row.take), { performers: READING }];
  const forget = () => asked.get(key) === answer && asked.delete(key); // the next list then asks again
  asked.set(key, answer);
  try {
    const reply = await enqueue(() => asked.get(key) === answer && row.visible && command("take", { take: take.name, id: take.id }));
    if (!reply) return forget();
    Object.assign(answer, reply);
  } catch (error) {
    if (error instanceof Unreachable) return forget();
    answer.performers = error.message;
  }
  showRow(row);
}

/** Such as "Yesterday 14:05". */
function dayAndTime(seconds) {
  const [date, day] = [new Date(seconds * 1000), new Date()];
  for (const word of ["Today", "Yesterday"]) {
    if (date.toDateString() === day.toDateString()) return `${word} ${date.toLocaleTimeString([], { timeStyle: "short" })}`;
    day.setDate(day.getDate() - 1);
  }
  return dateText(seconds);
}

function makeRow() {
  const part = (className) => make("div", { className });
  const parts = { title: make("p"), facts: part("facts quiet"), cast: part("cast"), edits: part("edits") };
  const row = make("li", { parts }, ...Object.values(parts));
  visibility.observe(row);
  return row;
}

function showRow(row) {
  const { take, parts: { title, facts, edits, cast } } = row;
  const isRecording = take.name === recording;
  if (isRecording) asked.delete(rowKey(take));
  else if (row.visible && !take.performers && !asked.has(rowKey(take))) fetchDetails(row);
  const { performers = "", seconds } = isRecording ? { performers: "Recording" } : { ...asked.get(rowKey(take)), ...take };
  const { good, note, trim: [start, end] } = markOf(take);
  const trim = start || end ? `${start} s to ${end ? `${end} s` : "the end"}` : "";
  const length = seconds == null ? "" : seconds < 59.95 ? `${seconds.toFixed(1)} s` : clock(Math.round(seconds));
  const elsewhere = take.folder === list.folder ? "" : `in ${take.folder}`;
  setText(facts, [dayAndTime(take.date), length, take.slate, elsewhere].filter(Boolean).join(" · "));
  const button = (label, whose, action) =>
    make("button", { className: label.toLowerCase(), title: HINTS[label], ariaLabel: `${label} ${whose}`, onclick: handler(action) }, label);
  // The buttons outlive a change of the mark, or the click that ends an edit would be lost.
  rebuild(title, [good, trim, note], () => [
    good ? `★ ${take.name} ` : `${take.name} `,
    make("i", { className: "quiet" }, [trim, note].filter(Boolean).join(" · ")),
  ]);
  rebuild(edits, isRecording, () => (isRecording ? [] : [
    button("Rename", take.name, () => beginRename(row.take, title)),
    button("Delete", take.name, ({ target }) => pressOnce(target, () => deleteTake(row.take))),
  ]));
  const line = (who) => make("div", {}, make("span", { title: who }, who.slice(0, 60)),
    ...[...actions].map(([label, action]) => button(label, `${take.name}, ${who}`, () => action(row.take, who))));
  rebuild(cast, performers, () => {
    if (!Array.isArray(performers)) return [make("span", { className: "quiet" }, performers)];
    return performers.length ? performers.map(line) : [make("span", { className: "quiet" }, "Nobody performs in it")];
  });
}
onMarks(() => rows.forEach(showRow));

const dayTexts = new Map(); // by day: formatting a thousand dates for each key would be slow

/** The ways in which a day may be typed. */
function dayText(seconds) {
  const date = new Date(seconds * 1000);
  const key = `${date.toDateString()} ${new Date().getDate()}`;
  if (!dayTexts.has(key)) dayTexts.set(key, `${date.toLocaleDateString("sv")} ${dayAndTime(seconds).replace(/\d+[:.]\d\d( ?[AP]M)?$/iu, "")}`);
  return dayTexts.get(key);
}

/** Drops case and accents, as `charface takes --search` does. */
const folded = (text) => text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "");

function matching() {
  const words = folded($("take-search").value).split(/\s+/).filter(Boolean);
  const goodOnly = $("good-only").ariaPressed === "true";
  return list.takes.filter(({ name, slate, date, mark, performers = [] }) => {
    const text = words.length && folded([name, slate, mark.note, dayText(date), ...performers].join(" "));
    return (mark.good || !goodOnly) && words.every((word) => text.includes(word));
  }).sort((one, other) => other.date - one.date);
}

function showList() {
  const found = matching();
  const shown = new Map(found.slice(0, rowLimit).map((take) => [rowKey(take), take]));
  for (const [key, row] of rows) {
    if (shown.has(key)) continue;
    visibility.unobserve(row);
    row.visible = false;
    row.remove();
    rows.delete(key);
    asked.delete(key);
  }
  [...shown].forEach(([key, take], index) => {
    if (!rows.has(key)) rows.set(key, makeRow());
    const [row, there] = [Object.assign(rows.get(key), { take }), $("takes").children[index] ?? null];
    if (row !== there) $("takes").insertBefore(row, there); // the others stay put, and keep the focus
    showRow(row);
  });
  const count = list.takes.length;
  setText($("take-count"), found.length < count ? `${found.length} of ${count}` : `${count || ""}`);
  setText($("no-takes"), found.length ? "" : count ? "No take matches." : "None yet. Press Record, and the take appears here.");
  $("more-takes").hidden = found.length <= rowLimit;
  setText($("more-takes"), `Show older takes (${found.length - rowLimit})`);
}

onList((latest) => {
  list = latest;
  setText($("disk"), `${(list.free / 1e9).toFixed(1)} GB free`);
  setText($("take-folder"), list.folder);
  $("take-folder").parentNode.title = list.folder;
  showBin(list.deleted);
  showList();
});

function filterChanged() {
  rowLimit = ROWS_AT_A_TIME;
  $("take-list").scrollTop = 0;
  showList();
}
$("take-search").oninput = filterChanged;
$("good-only").onclick = () => {
  $("good-only").ariaPressed = $("good-only").ariaPressed !== "true";
  filterChanged();
};
$("more-takes").onclick = () => {
  const firstNew = rowLimit;
  rowLimit += ROWS_AT_A_TIME;
  showList();
  $("takes").children[firstNew].querySelector("button")?.focus();
};

/** `status` is the daemon's. Another daemon, or the same one restarted, may have other takes. */
export async function listTakes(status) {
  if (!status) return asked.clear();
  recording = status.recording?.take;
  await fetchTakes();
}

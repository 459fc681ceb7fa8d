// Sliders and switches for the daemon's settings. Each acts at once.

import { $, command, handler, make } from "./common.js";

let settings;
let sending = Promise.resolve();
const waiting = new Map();

const read = (path) => path.reduce((table, key) => table?.[key], settings);
const capital = (word) => word[0].toUpperCase() + word.slice(1).replace("_", " ");

/** One request at a time, and of a slider's many values only the newest. */
function change(path, value) {
  const key = JSON.stringify(path);
  waiting.set(key, path.reduceRight((inner, name) => ({ [name]: inner }), value));
  sending = sending.then(handler(async () => {
    const changes = waiting.get(key);
    if (waiting.delete(key)) ({ settings } = await command("settings", { changes }));
  }));
}

function slider(label, path, max = 2, step = 0.05, min = 0) {
  const value = read(path) ?? 1;
  const shown = make("output", { value, ariaHidden: true });
  const input = make("input", { type: "range", min, max: Math.max(max, value), step, ariaLabel: label });
  input.value = value;
  input.oninput = () => change(path, Number((shown.value = input.value)));
  return make("label", { className: "field" }, label, input, shown);
}

function toggle(label, path, on = true, off = false, value = read(path)) {
  const input = make("input", { type: "checkbox", checked: value === on });
  input.onchange = () => change(path, input.checked ? on : off);
  return make("label", { className: "field" }, label, input);
}

const group = (title, open, ...fields) => make("details", { open }, make("summary", {}, title), ...fields);

export async function loadTuning(performer, channel) {
  await sending;
  ({ settings } = await command("settings"));
  const source = performer?.source ?? "livelink";
  const filters = source === "webcam" ? ["smoothing", "webcam"] : ["smoothing"];
  const mirror = performer ? ["mirror", "performers", performer.name] : ["mirror", source];
  const regions = Object.keys(settings.gains).filter((name) => name !== "channels");
  $("tuning").replaceChildren(
    toggle("Mirror", mirror, true, false, read(mirror) ?? settings.mirror[source]),
    toggle("Swap left and right, but not the head", ["swap_sides", source]),
    ...(source === "webcam" ? [toggle("Solve from landmarks", ["solve", "enabled"]), make("p", { className: "quiet" }, "Uncalibrated, rest your face as you switch it on.")] : []),
    group("Gains", true, ...regions.map((name) => slider(capital(name), ["gains", name]))),
    group("Derived controls", true, ...Object.keys(settings.derived).map((name) => slider(capital(name), ["derived", name]))),
    group("Head", false, ...Object.keys(settings.head).flatMap((axis) => [
      slider(capital(axis), ["head", axis, "gain"]),
      toggle(`Invert ${axis}`, ["head", axis, "invert"]),
    ])),
    group("Smoothing: left is calmer", false,
      toggle("Smooth", ["smoothing", "mode"], "live", "off"),
      ...["blink", "mouth", "gaze", "brows", "head"].flatMap((name) => [
        slider(`${capital(name)} at rest`, [...filters, name, "min_cutoff"], 6, 0.1, 0.1),
        slider(`${capital(name)} moving`, [...filters, name, "beta"], 100, 1),
      ])),
  );
  showChannelGain(channel);
}

export function showChannelGain(channel) {
  $("channel-gain").replaceChildren(slider("Channel gain", ["gains", "channels", channel], 3));
}

export async function saveTuning() {
  await sending;
  return (await command("save_settings")).path;
}

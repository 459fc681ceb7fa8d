// Sliders and switches for the daemon's settings. Each acts at once.

import { $, command, handler, make, rebuild } from "./common.js";

export let settings = null;
export let addresses = {}; // what to call each of their inputs and outputs
export let unsaved = false; // whether they have changed since the last Save
let changesInFlight = 0;
let sending = Promise.resolve();
let externalChanges = 0; // counts the times that the page had to catch up with the daemon
const pendingChanges = new Map();

const ESTIMATORS = { auto: "Automatic", learned: "Learned", scores: "MediaPipe's scores", solver: "Solver" };
const BODY_MODES = { off: "Off", upper: "Upper body and hands", full: "Whole body and hands" };
const read = (path) => path.reduce((table, key) => table?.[key], settings);
const capital = (word) => word[0].toUpperCase() + word.slice(1).replace("_", " ");
const spaced = (name) => name.replace(/\B[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/** Takes up what another tab, a command or a restart has changed. */
export function refreshSettings() {
  const refreshed = sending.then(async () => {
    const reply = await command("settings");
    if (JSON.stringify(reply.settings) !== JSON.stringify(settings)) externalChanges++;
    ({ settings, addresses, unsaved } = reply);
  });
  sending = refreshed.catch(() => {});
  return refreshed;
}

/** A copy of `table` that lacks the value at `path`. */
function without(table, [key, ...inner]) {
  return { ...table, [key]: inner.length ? without(table[key], inner) : undefined };
}

/** One request at a time, and of a slider's many values only the newest. */
function change(path, value) {
  const key = JSON.stringify(path);
  pendingChanges.set(key, path.reduceRight((inner, name) => ({ [name]: inner }), value));
  changesInFlight++;
  sending = sending.then(handler(async () => {
    const changes = pendingChanges.get(key);
    try {
      if (!pendingChanges.delete(key)) return;
      const reply = await command("settings", { changes });
      if (JSON.stringify(without(reply.settings, path)) !== JSON.stringify(without(settings, path))) externalChanges++;
      ({ settings, addresses, unsaved } = reply);
    } catch (error) {
      $("sources").shown = ++externalChanges; // the control must not go on showing what was refused
      throw error;
    } finally {
      changesInFlight--;
    }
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

/** A slider for a factor. At any value but 1 it is marked, and has a button that resets it. */
function gainSlider(label, path, max = 2) {
  const field = slider(label, path, max);
  const [input, shown] = field.children;
  field.append(make("button", { className: "reset", title: `Reset ${label}`, onclick: () => {
    input.focus(); // the button is about to go
    change(path, 1);
  } }));
  field.update = () => {
    const value = read(path) ?? 1;
    if (!changesInFlight && shown.value !== String(value)) input.value = shown.value = value;
    field.classList.toggle("changed", Number(shown.value) !== 1);
  };
  return field;
}

export const channelGain = (name) => settings?.gains.channels[name] ?? 1;
const regionNames = () => Object.keys(settings.gains).filter((name) => name !== "channels");
const tunedChannels = new Set(); // one stays listed when it is reset, or it would vanish in mid-drag

function resetGains() {
  const ones = (names) => Object.fromEntries(names.map((name) => [name, 1]));
  change(["gains"], { ...ones(regionNames()), channels: ones(Object.keys(settings.gains.channels)) });
}

export function toggle(label, path, { on = true, off = false, value = read(path), name = label } = {}) {
  const input = make("input", { type: "checkbox", checked: value === on, ariaLabel: name });
  input.onchange = () => change(path, input.checked ? on : off);
  return make("label", { className: "field" }, label, input);
}

/** `pairs` are each choice's value and text. */
function dropdown(label, path, pairs) {
  const options = pairs.map(([value, text]) => new Option(text, value, false, value === read(path)));
  const select = make("select", { ariaLabel: label, onchange: () => change(path, select.value) }, ...options);
  return make("label", { className: "field wide" }, label, select);
}

const estimator = () =>
  dropdown("Estimator", ["face"], Object.keys({ ...ESTIMATORS, [settings.face]: "" }).map((name) => [name, ESTIMATORS[name] ?? name]));

/** Whose voice or body it is. The one who is chosen stays in the list while they are away. */
const owner = (label, path, names, unnamed) =>
  dropdown(label, path, [...new Set(["", ...names, read(path)])].map((name) => [name, name.slice(0, 60) || unnamed]));

const faceNames = (performers) => performers.filter((one) => one.source !== "speech").map((one) => one.name);

export function showBodySwitch(performers) {
  if (!settings?.body) return;
  const faces = faceNames(performers);
  const choices = settings.body !== "off" && (faces.length > 1 || settings.body_performer) ? faces : null;
  rebuild($("body"), [externalChanges], () => [dropdown("Body", ["body"], Object.entries(BODY_MODES))]);
  rebuild($("body-owner"), [externalChanges, choices], () => (choices ? [owner("Body of", ["body_performer"], choices, "Automatic")] : []));
}

export function showLipSync(performers) {
  if (!settings?.lip_sync) return;
  const { enabled, performer } = settings.lip_sync;
  const faces = faceNames(performers);
  const choices = enabled && (faces.length > 1 || performer) ? faces : null;
  rebuild($("lip-sync"), [externalChanges], () => [toggle("Lip sync", ["lip_sync", "enabled"])]);
  rebuild($("lip-sync-tuning"), [externalChanges, enabled], () =>
    (enabled ? ["jaw_strength", "lip_strength", "liveliness"] : []).map((name) => gainSlider(capital(name), ["lip_sync", name])));
  rebuild($("speaker"), [externalChanges, choices], () => (choices ? [owner("Voice of", ["lip_sync", "performer"], choices, "The first face")] : []));
}

const opened = { Gains: true };
const group = (title, ...fields) =>
  make("details", { open: opened[title] ?? false, ontoggle: ({ target }) => (opened[title] = target.open) }, make("summary", {}, title), ...fields);

export function showTuning(performer, channel) {
  if (!settings) return;
  const source = performer?.source ?? "livelink";
  const filters = source === "webcam" ? ["smoothing", "webcam"] : ["smoothing"];
  const mirror = performer ? ["mirror", "performers", performer.name] : ["mirror", source];
  for (const name of Object.keys(settings.gains.channels)) if (channelGain(name) !== 1) tunedChannels.add(name);
  rebuild($("tuning"), [externalChanges, source, performer?.name, tunedChannels.size], () => [
    ...(performer ? [toggle("Mirror", mirror, { value: read(mirror) ?? settings.mirror[source] })] : []),
    ...(source === "webcam" ? [estimator()] : []),
    group("Gains",
      ...regionNames().map((name) => gainSlider(capital(name), ["gains", name])),
      ...[...tunedChannels].map((name) => gainSlider(spaced(name), ["gains", "channels", name], 3)),
      make("button", { id: "reset-gains", ariaLabel: "Reset all gains", onclick: resetGains }, "Reset all gains")),
    group("Lips and lids", ...Object.keys(settings.derived).map((name) => gainSlider(capital(name), ["derived", name]))),
    group("Head", ...Object.keys(settings.head).flatMap((axis) => [
      gainSlider(capital(axis), ["head", axis, "gain"]),
      toggle(`Invert ${axis}`, ["head", axis, "invert"]),
    ])),
    ...(source === "speech" ? [] : [group(`Smoothing of ${source === "webcam" ? "webcams" : "phones"}: left is calmer`,
      toggle("Smooth", ["smoothing", "mode"], { on: "live", off: "off" }),
      ...["blink", "mouth", "gaze", "brows", "head"].flatMap((name) => [
        slider(`${capital(name)} at rest`, [...filters, name, "min_cutoff"], 6, 0.1, 0.1),
        slider(`${capital(name)} moving`, [...filters, name, "beta"], 100, 1),
      ]))]),
  ]);
  rebuild($("channel-gain"), [externalChanges, channel], () => [gainSlider("Channel gain", ["gains", "channels", channel], 3)]);
  for (const button of document.querySelectorAll(".field .reset")) button.parentNode.update();
}

export async function saveSettings() {
  await sending;
  const saved = await command("save_settings");
  await refreshSettings();
  return saved;
}

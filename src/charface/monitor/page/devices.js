// Sources and outputs: what there is, and adding or choosing more while the daemon runs.

import { $, Unreachable, command, get, handler, make, serialQueue, rebuild, setText, toast } from "./common.js";
import { addresses, refreshSettings, settings, toggle } from "./tuning.js";

const BY_ADDRESS = "by address";
let kinds = null;
let found = null; // the cameras and microphones that are plugged in

async function change(devices) {
  try {
    await command("devices", devices);
    toast("Done. Press Save to keep it for the next start.");
  } finally {
    $("webcam").shown = $("listen").shown = null; // so that a refused choice goes back
    await refreshSettings();
  }
}

const enqueue = serialQueue();

/** The daemon takes whole lists, so the edit is made to its list as it is now, not as last shown. */
const changeList = (list, edit) => enqueue(async () => {
  await refreshSettings();
  await change({ [list]: edit(settings.network[list]) });
});

async function scanDevices() {
  found ??= { cameras: [], microphones: [] };
  setText($("device-faults"), "Looking...");
  try {
    found = await command("plugged_in");
  } catch (error) {
    setText($("device-faults"), "");
    if (!(error instanceof Unreachable)) throw error;
    found = null; // so that it looks again when the daemon is back
    return;
  }
  const none = ["cameras", "microphones"].filter((kind) => !found[kind].length);
  setText($("device-faults"), none.length ? `No ${none.join(" or ")} found` : "");
  $("device-faults").title = found.faults.join("\n");
}

/** A row for one of the settings' inputs or outputs. `adder` gets the focus once the row has gone. */
function addressRow(list, url, adder) {
  const name = addresses[url];
  const remove = handler(async () => {
    await changeList(list, (urls) => urls.filter((each) => each !== url));
    if ([document.body, button].includes(document.activeElement)) $(adder).focus();
  });
  const button = make("button", { ariaLabel: `Remove ${name}`, onclick: remove }, "Remove");
  return make("div", {}, make("span", { className: "address" }, name), button);
}

/** One row for each kind that is listened for or performs. The side switch is the kind's. */
function sourceRows(status) {
  const labels = new Map([...status.inputs, ...status.performers].map((each) => [each.source, each.label]));
  for (const source of ["speech", "body"]) labels.delete(source); // each has its own switch, and no sides to swap
  if (settings.webcam.source) labels.set("webcam", "Webcam");
  return [...labels].map(([source, label]) => ({
    source,
    label,
    swapped: settings.swap_sides[source],
    names: status.performers.filter((one) => one.source === source).map((one) => one.name.slice(0, 60)),
    advice: status.inputs.filter((row) => row.source === source && row.advice).map((row) => row.advice),
    urls: settings.network.inputs.filter((url) => url.trim().toLowerCase().startsWith(`${source}:`)),
  }));
}

function setOptions(select, chosen, pairs) {
  if (!pairs.some(([value]) => value === chosen)) pairs.splice(1, 0, [chosen, chosen.split(/[\\/]/).findLast(Boolean)]);
  rebuild(select, [chosen, pairs], () => pairs.map(([value, text]) => new Option(text, value, false, value === chosen)));
}

export function showDevices(status) {
  if (!status) found = null;
  if (!status || !settings) return;
  if (!found) handler(scanDevices)();
  const rows = sourceRows(status);
  rebuild($("sources"), rows, () => rows.map(({ source, label, names, advice, urls }) => make("li", {},
    make("div", {}, make("b", {}, label), toggle("Swap sides", ["swap_sides", source], { name: `Swap sides of ${label}` })),
    make("p", { className: "quiet" }, [names.join(", "), ...advice].filter(Boolean).join(". ")),
    ...urls.map((url) => addressRow("inputs", url, "app")))));
  const { outputs } = settings.network;
  rebuild($("outputs"), outputs, () => outputs.map((url) => make("li", {}, addressRow("outputs", url, "output-kind"))));
  setOptions($("webcam"), settings.webcam.source, [["", "None"], ...found.cameras, [BY_ADDRESS, "A network camera..."]]);
  const microphones = found.microphones.map((name) => [name, name]);
  setOptions($("listen"), settings.microphone, [["", status.sound && !settings.microphone ? `${status.sound.name}, for lip sync` : "None"], ...(microphones.length ? [["default", "The system's default"]] : []), ...microphones]);
}

/** What was typed is an address and port, only a port, or the whole as the flags take it. */
const urlOf = (kind, typed) => (typed.includes("://") ? typed : `${kind}://${/^\d+$/.test(typed) ? ":" : ""}${typed}`);

const chosenApp = () => kinds.inputs.find((each) => each.name === $("app").value);

function explainApp() {
  const app = chosenApp();
  $("app-address").hidden = $("app-add").hidden = !app;
  if (!app) return setText($("app-help"), "");
  const asked = app.asking ? "The phone's address" : "Port";
  Object.assign($("app-address"), { ariaLabel: asked, placeholder: asked, value: app.asking ? "" : app.port });
  setText($("app-help"), app.asking
    ? `${app.asking}. Type the address that ${app.label} shows, such as 192.168.1.20, and press Add.`
    : `Press Add. The list then gives the address and port to type into ${app.label}.`);
}

export async function loadKinds() {
  kinds = await (await get("kinds")).json();
  $("app").replaceChildren(new Option("Add a phone or app...", ""), ...kinds.inputs.map((each) => new Option(each.label, each.name)));
  $("output-kind").replaceChildren(...kinds.outputs.map(([name, label]) => new Option(label, name)));
}

$("app").onchange = explainApp;
$("add-source").onsubmit = handler(async () => {
  const url = urlOf(chosenApp().name, $("app-address").value.trim());
  await changeList("inputs", (urls) => [...new Set(urls).add(url)]);
  $("app").value = "";
  explainApp();
  $("app").focus();
});
$("add-output").onsubmit = handler(async () => {
  const url = urlOf($("output-kind").value, $("output-address").value.trim());
  await changeList("outputs", (urls) => [...new Set(urls).add(url)]);
  $("output-address").value = "";
});
$("webcam").onchange = handler(async ({ target: { value } }) => {
  $("network-camera").hidden = value !== BY_ADDRESS;
  if (value !== BY_ADDRESS) await change({ webcam: value });
});
$("network-camera").onsubmit = handler(async () => {
  await change({ webcam: $("camera-address").value.trim() });
  $("network-camera").hidden = true;
  $("webcam").focus();
});
$("listen").onchange = handler(({ target }) => change({ microphone: target.value }));
$("look-again").onclick = handler(async () => {
  await scanDevices();
  toast(found?.faults.join(". ") ?? "", { failed: true });
});

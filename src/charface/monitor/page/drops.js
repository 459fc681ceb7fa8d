// Files that are dropped on the page, or chosen: a character is shown, and a recording is played on it.

import { $, handler, make, toast, upload } from "./common.js";
import { RECORDING_DOWNLOADS } from "./downloads.js";
import { changeModel, playFile } from "./player.js";

const MAX_CHARACTER_BYTES = 200e6; // as the server has it
// Browsers give some of these no type.
const RECORDING = /\.(wav|flac|mp3|og[gav]|opus|m4[av]|aac|aiff?|wma|caf|mk[av]|mp4|mov|webm|avi|wmv|mts|mcap|csv|zip|pcap(ng)?)$/i;

async function showCharacter(file) {
  if (file.size > MAX_CHARACTER_BYTES) throw new Error(`${file.name} is over the limit of 200 MB`);
  toast(`Reading ${file.name}`, { stay: true });
  const { warnings, unknown_keys } = await (await changeModel(() => upload("character", file))).json();
  if (unknown_keys) warnings.push(`${file.name}: its face cannot move yet, as none of its shape keys is known.`);
  toast(warnings.join(" "), { failed: true });
}

/** Plays it, and keeps it at hand until the next. */
async function playRecording(file) {
  await playFile(file);
  const button = ([label, action]) =>
    make("button", { ariaLabel: `${label} ${file.name}`, onclick: handler(() => action(file)) }, label);
  $("recording").replaceChildren(make("span", {}, file.name), ...[["Play", playFile], ...RECORDING_DOWNLOADS].map(button));
  $("recording").hidden = false;
  $("recording").scrollIntoView({ block: "nearest" });
}

const open = (file) => (/^(audio|video)\//.test(file.type) || RECORDING.test(file.name) ? playRecording(file) : showCharacter(file));

for (const kind of ["character", "sound"]) {
  $(`choose-${kind}`).onclick = () => $(`${kind}-file`).click();
  $(`${kind}-file`).onchange = handler(async ({ target }) => {
    const [file] = target.files;
    target.value = ""; // so that the same file can be chosen again
    if (file) await open(file);
  });
}
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", handler(async (event) => {
  const { files } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  if (files.length > 1) throw new Error("Drop one file at a time: a character, a video or a sound");
  await open(files[0]);
}));

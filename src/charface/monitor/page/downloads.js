// The downloads that a worker makes: a shot on the page's character, a BVH, and a dropped recording's CSV.

import { $, command, get, handler, make, rebuild, saveFile, toast, upload } from "./common.js";
import { followJob, showJob } from "./jobs.js";
import { fetchTakes, markOf, nameOf } from "./marks.js";
import { addDownload } from "./takes.js";

let busy = false;
let job = null; // as the server last showed it

const fps = () => Number($("fps").value);
const save = async (number, name) => saveFile(await (await get("export_result", { job: number, name })).blob(), name);

function show(headline) {
  const { job: number, files = [] } = job;
  showJob("export", job, headline);
  $("export-end").textContent = job.state === "running" ? "Cancel" : "Close";
  rebuild($("export-files"), [number, files], () =>
    files.map((name) => make("button", { title: "Download it again", onclick: handler(() => save(number, name)) }, name)));
}

/** Shows the job that `start` begins until it ends, and saves its files. */
async function follow(label, name, start) {
  if (busy) return toast("One download is being made. Wait for it, or cancel it.");
  busy = true;
  try {
    job = await start();
    $("export").hidden = false;
    $("export").scrollIntoView({ block: "nearest" });
    job = await followJob(job, (running) => {
      job = running;
      show();
    });
    if (job.state === "cancelled") return close();
    for (const file of job.files ?? []) await save(job.job, file);
    show(job.state === "done" ? `Downloaded the ${label} of ${name}.` : `No ${label} was made of ${name}.`);
    $("export").scrollIntoView({ block: "nearest" });
  } catch (error) {
    close();
    throw error;
  } finally {
    busy = false;
  }
}

function close() {
  if ($("export").contains(document.activeElement)) $("choose-sound").focus();
  $("export").hidden = true;
}

const ofTake = (label) => (take, performer) => follow(label, nameOf(take), async () => {
  await fetchTakes();
  const [start, end] = markOf(take).trim;
  return command("export", { kind: label.toLowerCase(), take: nameOf(take), id: take.id, performer, fps: fps(), start, end: end || null });
});

const ofFile = (label) => (file) => follow(label, file.name, async () =>
  (await upload("export_file", file, { kind: label.toLowerCase(), fps: fps() })).json());

const csvOfFile = (file) => follow("CSV", file.name, async () =>
  (await upload("csv_file", file, { fps: fps(), target: $("csv-target").value })).json());

/** Each button's label, and what it does with a dropped file. */
export const RECORDING_DOWNLOADS = [["CSV", csvOfFile], ["glb", ofFile("glb")], ["BVH", ofFile("BVH")]];

for (const label of ["glb", "BVH"]) addDownload(label, ofTake(label));
$("export-end").onclick = handler(async ({ detail }) => {
  if (detail > 1) return; // the second half of a double click
  if (job.state === "running") await command(`cancel_export?job=${job.job}`);
  else close();
});

// The model on the page: it loads its mesh and draws its pose.

import { $, command, get, handler, setText, toast } from "./common.js";
import { changeModel } from "./player.js";
import { createViewer } from "./viewer.js";

let viewer;
let loaded = null; // the mesh's number
let wanted = 0;

export async function loadMesh() {
  const mesh = await (await get("mesh")).json();
  const geometry = await (await get("geometry", { mesh: mesh.number })).arrayBuffer();
  if (!geometry.byteLength) return loadMesh(); // another model came meanwhile
  const images = new Map();
  for (const number of new Set(mesh.surfaces?.map((each) => each.image).filter((each) => each !== null))) {
    await get("image", { number })
      .then(async (reply) => images.set(number, await createImageBitmap(await reply.blob(), { premultiplyAlpha: "none" })))
      .catch(() => toast("A texture cannot be read here, so it is left out. PNG, JPEG and WebP can.", { failed: true }));
  }
  viewer ??= createViewer($("head"), $("view-tools"));
  viewer?.load(mesh, geometry, images);
  wanted = loaded = mesh.number;
  return mesh;
}

export async function drawPose(query) {
  if (!viewer) throw new Error("This browser has no WebGL 2, so the character cannot be shown");
  const pose = new Float32Array(await (await get("pose", query)).arrayBuffer());
  if (wanted !== loaded || !viewer.show(pose)) await loadMesh();
}

export function showCharacter({ mesh = wanted, character }) {
  wanted = mesh;
  setText($("character"), character ? [character.name, character.summary].filter(Boolean).join(": ") : "Or drop a mesh, a video or a sound on this page");
  $("dismiss-character").hidden = !character;
  $("csv-target").querySelector("[value=character]").disabled = !character;
}

$("dismiss-character").onclick = handler(async () => {
  await changeModel(() => command("dismiss_character"));
  $("choose-character").focus();
});

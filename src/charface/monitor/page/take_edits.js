// Renaming and deleting takes, and the bin from which they come back.

import { $, command, handler, make, pressOnce, rebuild, setText, toast } from "./common.js";
import { fetchTakes, nameOf, saveDrafts } from "./marks.js";
import { goLive, playing } from "./player.js";

const MOST_DELETED_SHOWN = 200;
const deletedHere = new Set(); // the keys of what this tab has deleted, for Undo
let undoable; // the last of those that is still in the bin

export const dateText = (seconds) => new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const focusOn = (label) => [...$("takes").querySelectorAll("button")].find((each) => each.ariaLabel === label)?.focus();

/** Puts a field for a new name in place of a row's title. */
export function beginRename(take, title) {
  if (title.hidden) return title.nextSibling.firstChild.focus();
  const value = take.name.split("/").pop().replace(/\.[a-z0-9]{2,6}$/i, "");
  const field = make("input", { ariaLabel: "New name", value, required: true, autocomplete: "off" });
  const end = () => {
    form.remove();
    title.hidden = false;
    focusOn(`Rename ${take.name}`);
  };
  const submit = make("button", {}, "OK");
  const form = make("form", { className: "row" }, field, submit, make("button", { type: "button", onclick: end }, "Cancel"));
  form.addEventListener("keydown", (event) => event.key === "Escape" && end());
  form.onsubmit = handler(async () => {
    if (field.value === value) return end();
    submit.disabled = true;
    const renamed = await saveDrafts()
      .then(() => command("rename_take", { take: take.name, id: take.id, name: field.value }))
      .finally(() => (submit.disabled = false));
    toast(`Renamed ${take.name} to ${renamed.take}`);
    end();
    await fetchTakes();
    focusOn(`Rename ${renamed.take}`);
  });
  title.hidden = true;
  title.after(form);
  field.focus();
  field.select();
}

export async function deleteTake(take) {
  if (playing() && nameOf(playing()) === take.name) goLive();
  await saveDrafts();
  deletedHere.add((await command("delete_take", { take: take.name, id: take.id })).key);
  await fetchTakes();
  $("undo-delete").focus();
}

async function restore({ key, take: was }) {
  const { take } = await command("restore_take", { key });
  toast(take.endsWith(was) ? `Restored ${take}` : `Restored ${was} as ${take}, since its name was taken`);
  await fetchTakes();
  $("take-search").focus(); // if its row is not among those shown
  focusOn(`Rename ${take}`);
}

/** `deleted` is the daemon's list, with the last first. */
export function showBin(deleted) {
  undoable = deleted.find(({ key }) => deletedHere.has(key));
  $("last-deleted").hidden = !undoable;
  setText($("last-deleted").firstElementChild, undoable ? `Deleted ${undoable.take}` : "");
  $("bin").hidden = !deleted.length;
  setText($("bin").firstElementChild, `Deleted takes (${deleted.length})`);
  const shown = deleted.slice(0, MOST_DELETED_SHOWN);
  rebuild($("bin").lastElementChild, shown, () => shown.map((each) => make("li", {},
    make("span", {}, each.take, " ", make("span", { className: "quiet" }, dateText(each.time))),
    make("button", { ariaLabel: `Restore ${each.take}`, onclick: handler(({ target }) => pressOnce(target, () => restore(each))) }, "Restore"))));
}

$("undo-delete").onclick = handler(() => pressOnce($("undo-delete"), () => restore(undoable)));

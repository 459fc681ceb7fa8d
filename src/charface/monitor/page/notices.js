// What the page says of itself: problems, the first steps, who has left, and a video that has ended.

import { $, command, handler, make, pressOnce, rebuild, setText } from "./common.js";

const VIDEO_ENDED = /^Webcam: (?:.*[\\/])?(.*) has ended\./;
const FILE_ENDED = /^(Webcam|Microphone): .* has ended\b/;
const DEPARTURE_SHOWN_MS = 20000; // while others go on performing

let firstRun = localStorage.begun ? false : null; // null until the take folder has been looked at
let lookingAtTakes = false;
let present = []; // the performers' names, but for a lone voice
const departures = new Map(); // when each left, by name

export function showProblems(problems) {
  const distinct = [...new Set(problems.filter(Boolean))];
  rebuild($("problems"), distinct, () => distinct.map((text) => make("p", {}, text)));
}

/** The daemon's problems. A video's end is none: it stands beside Play again. */
export function problemsOf(status) {
  const unanswered = status.inputs.filter((row) => row.phone && row.advice).map((row) => row.advice);
  return [...status.problems.filter((text) => !(endedVideo(status) && FILE_ENDED.test(text))), ...unanswered];
}

const endedVideo = (status) => status?.problems.map((text) => text.match(VIDEO_ENDED)?.[1]).find(Boolean);

function endFirstRun() {
  firstRun = false;
  localStorage.begun = "yes";
}

/** It is a first run until this browser has seen a performer or a take, or the steps were closed. */
function showFirstSteps(status) {
  if (firstRun !== false && status?.performers.length) endFirstRun();
  if (firstRun === null && status && !lookingAtTakes) {
    lookingAtTakes = true;
    command("takes")
      .then(({ takes }) => (takes.length ? endFirstRun() : (firstRun ??= true)), () => (firstRun ??= true));
  }
  $("steps").hidden = !(firstRun && status);
  setText($("target"), status ? status.livelink.join(" or ") || "that it gets once you add it under Sources" : "");
}

/** Gives the names of those who have left, lately or last of all. */
function whoHasLeft(status) {
  const names = status?.performers.filter((one) => one.source !== "speech").map((one) => one.name) ?? [];
  if (!status) departures.clear(); // they did not leave: the daemon did
  else for (const name of present.filter((each) => !names.includes(each))) departures.set(name, performance.now());
  present = names;
  for (const [name, when] of departures) {
    const isOld = status.performers.length > 0 && performance.now() - when > DEPARTURE_SHOWN_MS;
    if (isOld || names.includes(name)) departures.delete(name);
  }
  return [...departures.keys()].slice(-5).map((name) => name.slice(0, 60));
}

export function showNotices(status) {
  showFirstSteps(status);
  const [video, left] = [endedVideo(status), whoHasLeft(status)];
  const nobody = Boolean(status && !status.performers.length && !video && firstRun === false);
  let news = "";
  if (video) news = `${video} has ended.`;
  else if (left.length) news = `${new Intl.ListFormat("en-GB").format(left)} ${left.length > 1 ? "have" : "has"} left.`;
  else if (nobody) news = "Nobody is performing.";
  $("absent").classList.toggle("idle", nobody && !left.length); // which is no news while something plays
  const advice = () => [" Choose a camera or a phone under ", make("a", { href: "#webcam" }, "Sources"), "."];
  rebuild($("absent"), [news, nobody], () => (news ? [news, ...(nobody ? advice() : [])] : []));
  if (!video && document.activeElement === $("play-again")) $("head").focus();
  $("play-again").hidden = !video;
}

$("play-again").onclick = handler(() => pressOnce($("play-again"), () => command("devices", { play_again: true })));
$("steps").querySelector(".close").onclick = () => {
  endFirstRun();
  $("open-devices").focus();
};

// Talking to the monitor's server, and making elements. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // or a screen reader repeats it
}

/** Replaces an element's children only if `facts` have changed, and keeps the keyboard's place. */
export function rebuild(element, facts, children) {
  if (element.shown === (element.shown = JSON.stringify(facts))) return;
  const focused = element.contains(document.activeElement) && document.activeElement.ariaLabel;
  element.replaceChildren(...children());
  if (focused) [...element.querySelectorAll("[aria-label]")].find((each) => each.ariaLabel === focused)?.focus();
}

async function call(path, options = {}, type = "application/json") {
  const headers = { "X-Charface": "1", "Content-Type": type };
  const response = await fetch(`/api/${path}`, { headers, ...options }).catch(() => {
    throw new Error("The monitor has stopped. This page goes on when it is back.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The monitor answered ${response.status} ${response.statusText}`);
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);
export const post = (op, body = {}) => call(`do/${op}`, { method: "POST", body: JSON.stringify(body) });
export const command = async (op, body) => (await post(op, body)).json();
export const upload = (path, file) =>
  call(`${path}?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file }, "application/octet-stream");

let hiding;
/** A failure, or news of work that goes on, stays until the next message, a click or Escape. */
export function toast(text, { stay = false, failed = false } = {}) {
  Object.assign($("toast"), { textContent: text, hidden: !text, className: failed ? "failed" : "" });
  clearTimeout(hiding);
  if (!stay && !failed) hiding = setTimeout(() => toast(""), 6000);
}
$("toast").onclick = () => toast("");
addEventListener("keydown", (event) => event.key === "Escape" && toast(""));

/** An event handler whose failure is shown. */
export const handler = (action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  try {
    await action(event);
  } catch (error) {
    toast(error.message, { failed: true });
  }
};

/** What is failing just now, by the step that says so. */
export const failing = new Map();

/** Runs `step` over and over, each time after the last has finished. A hidden tab rests. */
export async function repeat(ms, step, failed = (error) => failing.set(step, error.message)) {
  for (;;) {
    const pause = sleep(ms);
    await step().then(() => failing.delete(step), (error) => (failed(error), sleep(700)));
    await pause;
    await new Promise(requestAnimationFrame);
  }
}

/** Sizes a canvas's pixels to its place on the page. */
export function fit(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((n) => Math.round(n * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

// Talking to the monitor's server, and making elements. Text only ever goes in as text.

const MONITOR_STOPPED = "charface has stopped. To start it, press Connect in Blender, or run “charface-daemon --monitor”. This page goes on when it is back.";

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // or a screen reader repeats it
}

/** Replaces an element's children only if `state` has changed, and keeps the keyboard focus. */
export function rebuild(element, state, children) {
  const signature = JSON.stringify(state);
  if (element.shown === signature) return;
  element.shown = signature;
  const focused = element.contains(document.activeElement) && document.activeElement.ariaLabel;
  element.replaceChildren(...children());
  if (focused) [...element.querySelectorAll("[aria-label]")].find((each) => each.ariaLabel === focused)?.focus();
}

/** The monitor or the daemon is away, so the same request may work later. */
export class Unreachable extends Error {}

async function call(path, options = {}, type = "application/json") {
  const headers = { "X-Charface": "1", "Content-Type": type };
  const response = await fetch(`/api/${path}`, { headers, ...options }).catch(() => {
    throw new Unreachable(MONITOR_STOPPED);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const ErrorType = response.status === 503 ? Unreachable : Error;
  throw new ErrorType(error ?? `charface answered ${response.status} ${response.statusText}`);
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);
export const post = (op, body = {}) => call(`do/${op}`, { method: "POST", body: JSON.stringify(body) });
export const command = async (op, body) => (await post(op, body)).json();
/** A command that is sent even while the page closes. A failure is ignored. */
export const keepaliveCommand = (op, body) =>
  call(`do/${op}`, { method: "POST", body: JSON.stringify(body), keepalive: true }).catch(() => {});
export const upload = (path, file, query = {}) =>
  call(`${path}?${new URLSearchParams({ name: file.name, ...query })}`, { method: "POST", body: file }, "application/octet-stream");

/** Has the browser download a blob. */
export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

let toastTimer;
/** A failure, or news of work that goes on, stays until the next message, a click or Escape. */
export function toast(text, { stay = false, failed = false } = {}) {
  Object.assign($("toast"), { textContent: text, hidden: !text, className: failed ? "failed" : "" });
  clearTimeout(toastTimer);
  if (!stay && !failed) toastTimer = setTimeout(() => toast(""), 6000);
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

const DOUBLE_PRESS_MS = 600;

/** Runs `action` for a button, unless this press is the second half of a double press. */
export async function pressOnce(button, action) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = true; // unlike `disabled`, this keeps the keyboard focus
  const pause = sleep(DOUBLE_PRESS_MS);
  try {
    await action();
  } finally {
    pause.then(() => (button.ariaDisabled = null));
  }
}

// Holding Enter down would press a button, or submit a form, many times.
addEventListener("keydown", (event) => event.key === "Enter" && event.repeat && event.preventDefault());

// The second half of a double click must not press a button that has just moved under the pointer.
let clicked;
addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.detail === 1) clicked = button;
  if (event.detail > 1 && button && button !== clicked) {
    event.preventDefault();
    event.stopPropagation();
  }
}, { capture: true });

/** Calls `action` when the page is hidden, reloaded or closed. */
export function onPageHide(action) {
  addEventListener("pagehide", action);
  document.addEventListener("visibilitychange", () => document.hidden && action());
}

/** Gives a function that runs each task after the one before has ended, and gives its result. */
export function serialQueue() {
  let last = Promise.resolve();
  return (task) => {
    const result = last.then(task);
    last = result.catch(() => {});
    return result;
  };
}

/** The current error message of each polling step that fails. */
export const pollErrors = new Map();

/** Runs `step` every `ms`, never before the last run has finished. It pauses in a hidden tab. */
export async function poll(ms, step, failed = (error) => pollErrors.set(step, error.message)) {
  for (;;) {
    const pause = sleep(ms);
    await step().then(() => pollErrors.delete(step), (error) => {
      failed(error);
      return sleep(700);
    });
    await pause;
    await new Promise(requestAnimationFrame);
  }
}

/** Sizes a canvas's pixels to its size on the page. */
export function fitCanvas(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((n) => Math.round(n * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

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

async function call(path, options = {}) {
  const headers = { "X-Charface": "1", "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { headers, ...options });
  if (response.status === 409) throw new Error((await response.json()).error);
  if (!response.ok) throw new Error(`The monitor answered ${response.status}`);
  return response;
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);
export const post = (op, body = {}) => call(`do/${op}`, { method: "POST", body: JSON.stringify(body) });
export const command = async (op, body) => (await post(op, body)).json();

let hiding;
export function toast(text) {
  $("toast").textContent = text;
  $("toast").hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(() => ($("toast").hidden = true), 5000);
}

/** An event handler whose failure is shown. */
export const handler = (action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  try {
    await action(event);
  } catch (error) {
    toast(error.message);
  }
};

/** Runs `step` over and over, each time after the last has finished. A hidden tab rests. */
export async function repeat(ms, step, failed = () => {}) {
  for (;;) {
    const pause = sleep(ms);
    await step().catch((error) => (failed(error), sleep(700)));
    await pause;
    await new Promise(requestAnimationFrame);
  }
}

/** Sizes a canvas's pixels to its place on the page. */
export function fit(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((n) => Math.round(n * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

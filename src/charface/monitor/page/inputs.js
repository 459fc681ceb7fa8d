// The meters, the plot and the webcam's preview.

import { drawBodyPoints } from "./body.js";
import { $, fitCanvas, make } from "./common.js";
import { channelGain } from "./tuning.js";

const PLOT_SECONDS = 5;
const meters = [];

export function buildMeters({ regions, region_order }, choose) {
  for (const [name] of regions) {
    const [, part, rest] = name.match(/^(EyeLook|[A-Z][a-z]+)(.*)/); // the heading shows the part
    meters.push(make("button", { className: "meter", onclick: () => choose(name) }, make("span", {}, part), rest));
  }
  const mouthLast = (one, other) => (one === "mouth") - (other === "mouth"); // it fills a column
  for (const region of region_order.sort(mouthLast)) {
    $("meters").append(make("div", {}, make("h3", {}, region), ...meters.filter((_, index) => regions[index][1] === region)));
  }
  // The meters are one tab stop, and the arrow keys move among them.
  const shown = [...$("meters").querySelectorAll("button")];
  $("meters").onkeydown = (event) => {
    const next = shown[shown.indexOf(event.target) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  };
}

export function showReadings(readings, channel) {
  meters.forEach((meter, index) => {
    meter.style.setProperty("--level", `${100 * (readings?.raw[index] ?? 0)}%`);
    meter.classList.toggle("high", Boolean(readings?.high[index]));
    meter.classList.toggle("dead", readings?.dead[index] ?? true);
    const gain = channelGain(meter.textContent);
    meter.classList.toggle("changed", gain !== 1);
    meter.title = gain === 1 ? meter.textContent : `${meter.textContent}, with a gain of ${gain}`;
    meter.ariaPressed = meter.textContent === channel;
    meter.tabIndex = meter.textContent === channel ? 0 : -1;
  });
  const canvas = $("plot");
  fitCanvas(canvas);
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, canvas.width, canvas.height);
  for (const [column, colour, width] of [[1, "#6b7280", 3], [2, "#6cb0f5", 1.5]]) {
    context.beginPath();
    for (const row of readings?.plot ?? []) {
      context.lineTo(canvas.width * (1 - row[0] / PLOT_SECONDS), canvas.height * (0.95 - 0.9 * row[column]));
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: width * devicePixelRatio, lineJoin: "round" }).stroke();
  }
}

export async function showPicture({ jpeg, landmarks, body }) {
  const canvas = $("camera");
  canvas.hidden = !jpeg;
  if (!jpeg) return;
  const image = make("img", { src: `data:image/jpeg;base64,${jpeg}` });
  await image.decode();
  const context = Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d");
  context.drawImage(image, 0, 0);
  context.fillStyle = "#7dffc0";
  for (const [x, y] of landmarks) context.fillRect(x * image.width - 0.75, y * image.height - 0.75, 1.5, 1.5);
  drawBodyPoints(context, body);
}

// The meters, the plot and the webcam's picture.

import { $, fit, make } from "./common.js";

const PLOT_SECONDS = 5;
const meters = [];

export function buildMeters({ regions, region_order }, choose) {
  for (const [name] of regions) {
    meters.push(make("button", { className: "meter", textContent: name, onclick: () => choose(name) }));
  }
  for (const region of region_order) {
    $("meters").append(make("div", {}, make("h3", {}, region), ...meters.filter((_, slot) => regions[slot][1] === region)));
  }
  // The meters are one tab stop, and the arrow keys move among them.
  const shown = [...$("meters").querySelectorAll("button")];
  $("meters").onkeydown = (event) => {
    const next = shown[shown.indexOf(event.target) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (next) event.preventDefault(), next.focus(), next.click();
  };
}

export function showReadings(readings, channel) {
  meters.forEach((meter, slot) => {
    meter.style.setProperty("--level", `${100 * (readings?.raw[slot] ?? 0)}%`);
    meter.classList.toggle("high", Boolean(readings?.high[slot]));
    meter.classList.toggle("dead", readings?.dead[slot] ?? true);
    meter.ariaPressed = meter.textContent === channel;
    meter.tabIndex = meter.textContent === channel ? 0 : -1;
  });
  const canvas = $("plot");
  fit(canvas);
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (const [column, colour, width] of [[1, "#6b7280", 3], [2, "#6cb0f5", 1.5]]) {
    pen.beginPath();
    for (const row of readings?.plot ?? []) {
      pen.lineTo(canvas.width * (1 - row[0] / PLOT_SECONDS), canvas.height * (0.95 - 0.9 * row[column]));
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: width * devicePixelRatio, lineJoin: "round" }).stroke();
  }
}

export async function showPicture({ jpeg, landmarks }) {
  const canvas = $("camera");
  canvas.hidden = !jpeg;
  if (!jpeg) return;
  const image = make("img", { src: `data:image/jpeg;base64,${jpeg}` });
  await image.decode();
  const pen = Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d");
  pen.drawImage(image, 0, 0);
  pen.fillStyle = "#7dffc0";
  for (const [x, y] of landmarks) pen.fillRect(x * image.width - 0.75, y * image.height - 0.75, 1.5, 1.5);
}

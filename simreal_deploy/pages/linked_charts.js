// Hands the figures of figures.py to plotly.js as they come into view, and links their time axes.
"use strict";

const page = JSON.parse(document.getElementById("chart-data").textContent);
const SHORTEST = 1e-3; // s in view
const CONFIG = {
  displayModeBar: false,
  showTips: false,
  scrollZoom: true,
  doubleClick: false, // the whole axis is reset instead
  responsive: true,
  typesetMath: false, // a user's dollar signs are not TeX
};

function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

/** Undoes `_packed` of figures.py, for numbers of `size` bytes. */
async function unpack(index, size) {
  const planes = new Uint8Array(await inflate(page.arrays[index]).arrayBuffer());
  const bytes = new Uint8Array(planes.length);
  const count = planes.length / size;
  for (let i = 0; i < planes.length; i++) bytes[(i % count) * size + Math.floor(i / count)] = planes[i];
  return bytes.buffer;
}

/** A line's vertices. A point that stands for several samples has two: its lowest and its highest. */
async function vertices({ time, values }) {
  const times = new Float64Array(await unpack(time, 8));
  const buffer = await unpack(values, 4);
  const bits = new Uint32Array(buffer);
  const bounds = new Float32Array(buffer);
  const x = [];
  const y = [];
  times.forEach((at, low) => {
    const high = times.length + low;
    bits[high] ^= bits[low];
    for (const bound of bounds[low] < bounds[high] ? [low, high] : [low]) {
      x.push(at);
      y.push(bounds[bound]);
    }
  });
  return { x, y };
}

/** The vertices in view and one beyond each edge, so that the vertical axis fits what is shown. */
function inView({ x, y }, [start, end]) {
  const first = Math.max(x.findLastIndex((time) => time < start), 0);
  const last = x.findIndex((time) => time > end) + 1 || x.length;
  return { x: x.slice(first, last), y: y.slice(first, last) };
}

/** The interval that several plots show. */
class TimeAxis {
  constructor(home) {
    this.home = home;
    this.view = home;
    this.plots = [];
  }

  zoom([start, end]) {
    const [first, last] = page.extent;
    const width = Math.min(Math.max(end - start, SHORTEST), last - first);
    const from = Math.min(Math.max(start, first), last - width);
    this.view = [from, from + width];
    for (const plot of this.plots) plot.update();
  }
}

/** A report has about a hundred plots, so only those on or near the screen are drawn. */
class Plot {
  constructor(element, figure, axis) {
    Object.assign(this, { element, figure, axis, area: element.querySelector(".plot") });
    this.queue = Promise.resolve();
    axis.plots.push(this);
    const watch = (entries) => {
      this.visible = entries.at(-1).isIntersecting;
      this.update();
    };
    new IntersectionObserver(watch, { rootMargin: "100px" }).observe(element);
    // Without Ctrl, the wheel scrolls the page.
    const guard = (event) => event.ctrlKey || event.metaKey || event.stopPropagation();
    element.addEventListener("wheel", guard, { capture: true, passive: true });
  }

  update() {
    this.queue = this.queue.then(() => this.draw());
  }

  async draw() {
    const view = this.axis.view;
    if (!this.visible || view === this.drawn) return;
    const { data, layout } = this.figure;
    this.lines ??= await Promise.all(data.map((trace) => trace.arrays && vertices(trace.arrays)));
    const traces = data.map((trace, i) => ({
      ...trace,
      ...(trace.arrays && inView(this.lines[i], view)),
      visible: this.area.data?.[i].visible ?? true,
    }));
    const shown = structuredClone({ ...page.layout, ...layout });
    shown.xaxis.range = [...view];
    // When the window is resized, plotly.js takes the height from the element.
    this.area.style.height = `${shown.height}px`;
    await Plotly.react(this.area, traces, shown, CONFIG);
    if (!this.drawn) {
      this.area.on("plotly_relayout", (change) => {
        if (Object.keys(change).some((key) => key.startsWith("xaxis.range"))) {
          this.axis.zoom(this.area.layout.xaxis.range);
        }
      });
      this.area.on("plotly_doubleclick", () => this.axis.zoom(this.axis.home));
    }
    this.drawn = view;
    this.element.dataset.view = view.join(" ");
  }
}

async function main() {
  const library = document.createElement("script");
  library.textContent = await inflate(page.plotly).text(); // the page's policy names its hash
  document.head.append(library);

  const shared = new TimeAxis(page.extent);
  const axes = new Map([["null", shared]]);
  new Plot(document.getElementById("timeline"), page.timeline, shared);
  for (const element of document.querySelectorAll("[data-chart]")) {
    const figure = page.charts[element.dataset.chart];
    const key = String(figure.window);
    if (!axes.has(key)) axes.set(key, new TimeAxis(figure.window));
    new Plot(element, figure, axes.get(key));
  }
  for (const button of document.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => shared.zoom(button.dataset.zoom.split(" ").map(Number)));
  }
  document.getElementById("reset").addEventListener("click", () => {
    for (const axis of axes.values()) axis.zoom(axis.home);
  });
}

main();

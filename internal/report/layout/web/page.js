// Draws the charts whose data the page holds as JSON. The types mirror chart.go.
"use strict";

/**
 * @typedef {{name: string, from: number, to: number}} Span
 * @typedef {{name: string, at: number, grave?: boolean}} Mark
 * @typedef {{name: string, value: number, limit?: boolean}} Level
 * @typedef {{name: string, steps?: number[], values: (number|null)[], means?: (number|null)[]}} Series
 * @typedef {{title: string, note?: string, unit: string, dots?: boolean, floating?: boolean,
 *   series: Series[], levels?: Level[]}} Panel
 * @typedef {{end: number, groups?: Span[], steady?: Span[], throttled?: Span[], marks?: Mark[], panels: Panel[]}} Timeline
 * @typedef {{title: string, xUnit: string, unit: string, bars?: boolean, x: number[], series: Series[], levels?: Level[]}} Plot
 * @typedef {{min: number, max: number}} View
 */

const FONT = "system-ui, Arial, sans-serif";
const AXIS_WIDTH = 62;
const LANE_HEIGHT = 19;
const TIME_STEPS = [0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200,
  86400, 172800, 604800].map((seconds) => seconds * 1000);

/** Every chart on the page. @type {uPlot[]} */
const charts = [];
/** The stretch of time that the timeline shows, kept across redraws. @type {View|undefined} */
let view;

/** @param {string} name */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue("--" + name).trim();
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {Element} parent @param {K} tag @param {string} [text]
 */
function append(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

/** @param {number} value */
function figure(value) {
  return String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4)));
}

/** @param {number} ms @param {number} [step] the distance to the next label */
function clock(ms, step = 1000) {
  const decimals = step < 100 ? 2 : step < 1000 ? 1 : 0;
  const seconds = Number((ms / 1000).toFixed(decimals));
  const minutes = String(Math.floor(seconds / 60) % 60).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${minutes}:${(seconds % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0")}`;
}

/** @param {uPlot.Axis} own @returns {uPlot.Axis} */
function axis(own) {
  const rule = { stroke: colour("rule"), width: 1 };
  return {
    stroke: colour("quiet"), font: `11px ${FONT}`, labelFont: `11px ${FONT}`, labelSize: 16, gap: 3,
    grid: rule, ticks: { ...rule, size: 4 },
    values: (_, ticks) => ticks.map((tick) => (tick === null ? "" : figure(tick))),
    ...own,
  };
}

/**
 * Runs draw in CSS pixels, with the origin at the corner of the plotting area.
 * @param {(ctx: CanvasRenderingContext2D, chart: uPlot, width: number, height: number) => void} draw
 * @returns {(chart: uPlot) => void}
 */
function overlay(draw) {
  return (chart) => {
    const { ctx, bbox } = chart;
    ctx.save();
    ctx.setTransform(uPlot.pxRatio, 0, 0, uPlot.pxRatio, bbox.left, bbox.top);
    ctx.font = `11px ${FONT}`;
    ctx.textBaseline = "middle";
    ctx.textAlign = "left";
    draw(ctx, chart, bbox.width / uPlot.pxRatio, bbox.height / uPlot.pxRatio);
    ctx.restore();
  };
}

/**
 * Fills the part of a span that is in view, never too thin to see, and returns where.
 * @param {uPlot} chart @param {{from: number, to: number}} span @param {number} top @param {number} height
 */
function fillSpan(chart, span, top, height) {
  const left = Math.max(chart.valToPos(span.from, "x"), 0);
  const width = Math.min(chart.valToPos(span.to, "x"), chart.bbox.width / uPlot.pxRatio) - left;
  if (width >= 0) chart.ctx.fillRect(left, top, Math.max(width, 1.5), height);
  return { left, width };
}

/** @param {CanvasRenderingContext2D} ctx @param {Level} level @param {[number, number, number, number]} ends */
function rule(ctx, level, [x0, y0, x1, y1]) {
  ctx.strokeStyle = ctx.fillStyle = colour(level.limit ? "bad" : "quiet");
  ctx.lineWidth = 1;
  ctx.setLineDash([5, 3]);
  ctx.beginPath();
  ctx.moveTo(x0, y0);
  ctx.lineTo(x1, y1);
  ctx.stroke();
}

/** Writes text that stays readable over lines. @param {CanvasRenderingContext2D} ctx @param {string} text @param {number} x @param {number} y */
function label(ctx, text, x, y) {
  const [ink, { width }] = [ctx.fillStyle, ctx.measureText(text)];
  ctx.fillStyle = colour("page");
  ctx.fillRect(x - 2, y - 6, width + 4, 12);
  ctx.fillStyle = ink;
  ctx.fillText(text, x, y);
}

/** @param {Element} parent @param {string} title @param {string} [note] */
function titled(parent, title, note = "") {
  const frame = append(parent, "figure");
  const caption = append(frame, "figcaption");
  append(caption, "strong", title);
  append(caption, "span", note && " " + note);
  return frame;
}

/** @param {HTMLElement} frame @param {Omit<uPlot.Options, "width">} options @param {uPlot.AlignedData} data */
function mount(frame, options, data) {
  const chart = new uPlot({ ...options, width: frame.clientWidth }, data, frame);
  chart.ctx.canvas.setAttribute("role", "img");
  chart.ctx.canvas.setAttribute("aria-label", frame.querySelector("figcaption")?.textContent ?? "Groups and events");
  charts.push(chart);
  return chart;
}

/** @param {string} name @param {number} index @param {string} unit @returns {uPlot.Series} */
function line(name, index, unit) {
  const stroke = colour("s" + (index % 8));
  return {
    label: name, stroke, width: 1.25, points: { show: true, size: 4, width: 0, fill: stroke },
    value: (_, value, __, at) => (at === null ? "" : value === null || value === undefined ? "no reading" : `${figure(value)} ${unit}`),
  };
}

/** @returns {uPlot.Legend} */
function legend() {
  return { markers: { width: 0, fill: (_, index) => colour("s" + ((index + 7) % 8)) } };
}

/** A reading between two gaps makes no line, so it gets a dot. @param {uPlot} chart @param {number} index */
function loneReadings(chart, index) {
  const own = Array.from(chart.data[index], (value, at) => ({ value, at })).filter(({ value }) => value !== undefined);
  const gap = (/** @type {number} */ i) => (own[i]?.value ?? null) === null;
  return own.filter((_, i) => !gap(i) && gap(i - 1) && gap(i + 1)).map(({ at }) => at);
}

/** @param {Timeline} timeline @param {(to: View) => void} show @returns {Omit<uPlot.Options, "width"|"height"|"series">} */
function sharedTime(timeline, show) {
  return {
    padding: [8, 28, 0, 0],
    scales: { x: { time: false, range: () => [view?.min ?? 0, view?.max ?? timeline.end] } },
    cursor: {
      y: false, sync: { key: "time", filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } },
      drag: { x: true, y: false, setScale: false, dist: 4 },
      bind: { dblclick: () => () => (show({ min: 0, max: timeline.end }), null) },
    },
    hooks: {
      setSelect: [(chart) => {
        const { left, width } = chart.select;
        if (width > 0) show({ min: chart.posToVal(left, "x"), max: chart.posToVal(left + width, "x") });
        chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
      }],
    },
  };
}

/** @param {uPlot.Axis} own */
function timeAxis(own) {
  return axis({ incrs: TIME_STEPS, space: 76, size: 24, values: (_, ticks, __, ___, step) => ticks.map((tick) => clock(tick, step)), ...own });
}

/** Draws groups, the steady window, throttling and failures, a lane each. @param {Element} parent @param {Timeline} timeline @param {(to: View) => void} show */
function drawLanes(parent, timeline, show) {
  /** @param {boolean} wanted */
  const marks = (wanted) => (timeline.marks ?? []).filter(({ grave }) => Boolean(grave) === wanted).map(({ name, at }) => ({ name, from: at, to: at }));
  const lanes = [
    { title: "group", tone: "quiet", spans: timeline.groups ?? [] },
    { title: "steady", tone: "steady", spans: timeline.steady ?? [] },
    { title: "throttled", tone: "throttle", spans: timeline.throttled ?? [] },
    { title: "failed", tone: "bad", spans: marks(false) },
    { title: "faults", tone: "bad", spans: marks(true) },
  ].filter(({ spans }) => spans.length > 0);
  if (lanes.length === 0) return;
  const frame = append(parent, "figure");
  frame.className = "lanes";
  const draw = overlay((ctx, chart, room) => lanes.forEach(({ title, tone, spans }, row) => {
    const top = row * LANE_HEIGHT;
    const [fill, ink] = [colour(tone), colour("ink")];
    ctx.textAlign = "right";
    ctx.fillStyle = colour("quiet");
    ctx.fillText(title, -6, top + LANE_HEIGHT / 2);
    ctx.textAlign = "left";
    spans.forEach((span, index) => {
      ctx.fillStyle = fill;
      ctx.globalAlpha = tone === "bad" ? 1 : tone === "quiet" ? 0.18 + 0.14 * (index % 2) : 0.5;
      const { left, width } = fillSpan(chart, span, top + 1, LANE_HEIGHT - 2);
      ctx.globalAlpha = 1;
      // A span holds its name. A moment has it alongside, where the next one leaves room.
      const needed = ctx.measureText(span.name).width;
      const next = index + 1 < spans.length ? chart.valToPos(spans[index + 1].from, "x") : room;
      ctx.fillStyle = tone === "bad" ? fill : ink;
      if (width > needed + 2) ctx.fillText(span.name, left + (width - needed) / 2, top + LANE_HEIGHT / 2 + 1);
      else if (tone === "bad" && width >= 0 && Math.min(next, room) - left > needed + 10) ctx.fillText(span.name, left + 5, top + LANE_HEIGHT / 2 + 1);
    });
  }));
  const shared = sharedTime(timeline, show);
  const chart = mount(frame, {
    ...shared, height: lanes.length * LANE_HEIGHT + 8, padding: [4, 28, 4, AXIS_WIDTH], legend: { show: false },
    series: [{}, {}], axes: [{ show: false }, { show: false }], hooks: { ...shared.hooks, draw: [draw] },
  }, [[0, timeline.end], [null, null]]);
  chart.over.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    const near = lanes[Math.floor(offsetY / LANE_HEIGHT)]?.spans.filter(({ from, to }) =>
      chart.valToPos(from, "x") - 3 <= offsetX && offsetX <= chart.valToPos(to, "x") + 3);
    chart.over.title = (near ?? []).slice(0, 8).map(({ name, from }) => `${clock(from)} ${name}`).join("\n");
  });
}

/** @param {Element} parent @param {Timeline} timeline @param {Panel} panel @param {(to: View) => void} show */
function drawPanel(parent, timeline, panel, show) {
  const thinned = panel.series.flatMap(({ name, steps, means }, index) => (means ? [{ name, steps, values: means, index }] : []));
  const data = uPlot.join([...panel.series, ...thinned].map(({ steps = [], values }) => {
    let time = 0;
    return [steps.map((step) => (time += step)), values];
  }));
  const levels = panel.levels ?? [];
  const all = panel.series.flatMap(({ values }) => values).filter((value) => value !== null);
  const [least, most] = [all.reduce((a, b) => Math.min(a, b), Infinity), all.reduce((a, b) => Math.max(a, b), 0)];
  const log = Boolean(panel.dots) && least > 0 && most > 30 * least;
  /** @type {uPlot.Range.Function} */
  const range = (_, min, max) => {
    const low = Math.min(min ?? least, ...levels.map(({ value }) => value));
    const high = Math.max(max ?? most, ...levels.map(({ value }) => value));
    if (log) return [low / 1.5, high * 1.5];
    const pad = Math.max((high - low) / 10, 1);
    return panel.floating ? [low - pad, high + pad] : [Math.min(low, 0), high * 1.1 || 1];
  };
  const behind = overlay((ctx, chart, _, height) => {
    ctx.fillStyle = colour("band");
    timeline.groups?.forEach((span, index) => index % 2 && fillSpan(chart, span, 0, height));
    ctx.fillStyle = colour("steady");
    timeline.steady?.forEach((span) => fillSpan(chart, span, -6, 2));
    ctx.fillStyle = colour("throttle");
    timeline.throttled?.forEach((span) => fillSpan(chart, span, -3, 3));
  });
  const above = overlay((ctx, chart, width, height) => {
    let [x, last] = [4, Infinity];
    for (const level of [...levels].sort((a, b) => a.value - b.value)) {
      const y = Math.round(chart.valToPos(level.value, "y")) + 0.5;
      const text = `${level.name} ${figure(level.value)} ${panel.unit}`;
      if (last - y > 14) x = 4;
      rule(ctx, level, [0, y, width, y]);
      label(ctx, text, x, y);
      [x, last] = [x + ctx.measureText(text).width + 14, y];
    }
    for (const { name, at, grave } of timeline.marks ?? []) {
      const left = Math.round(chart.valToPos(at, "x")) + 0.5;
      if (grave && left >= 0 && left <= width) rule(ctx, { name, value: at, limit: true }, [left, 0, left, height]);
    }
  });
  const shared = sharedTime(timeline, show);
  const note = [panel.note, log && "logarithmic scale"].filter(Boolean).join("; ");
  const frame = titled(parent, `${panel.title}, ${panel.unit}`, note);
  const chart = mount(frame, {
    ...shared, height: 140, legend: legend(),
    scales: { ...shared.scales, y: { distr: log ? 3 : 1, range } },
    axes: [timeAxis({}), axis({
      size: AXIS_WIDTH, space: 24,
      ...(log && { grid: { stroke: colour("rule"), width: 1, filter: (_, ticks) => decades(ticks) }, filter: (_, ticks) => decades(ticks) }),
    })],
    series: [{}, ...[
      ...panel.series.map(({ name, means }, index) => ({ ...line(name, index, panel.unit), alpha: means ? Math.min(0.25, 0.5 / thinned.length) : 1 })),
      ...thinned.map(({ name, index }) => ({ ...line(name, index, panel.unit), class: "means" })),
    ].map((series) => (panel.dots ? { ...series, paths: () => null } : { ...series, points: { ...series.points, show: false, filter: loneReadings } }))],
    hooks: {
      ...shared.hooks, drawClear: [behind], draw: [above],
      // A click in the legend hides a series, and its means with it.
      setSeries: [(self, at, { show }) => thinned.forEach(({ index }, i) => {
        if (at === index + 1 && typeof show === "boolean") self.setSeries(panel.series.length + 1 + i, { show });
      })],
    },
  }, data);
  // The legend moves up beside the title where it fits, with the values that the pointer adds to it.
  const key = /** @type {HTMLElement} */ (chart.root.querySelector(".u-legend"));
  const needed = [...frame.querySelectorAll("figcaption > *, .u-series")].reduce((sum, part) => sum + part.getBoundingClientRect().width + 12, 0);
  key.classList.toggle("beside", needed + 70 * panel.series.length < frame.clientWidth);
}

/** Keeps the ticks of a logarithmic axis that there is room to label. @param {number[]} ticks */
function decades(ticks) {
  const wanted = ticks.length > 22 ? /^1e/ : ticks.length > 6 ? /^[13]e/ : /e/;
  return ticks.map((tick) => (wanted.test(tick.toExponential(0)) ? tick : null));
}

/** @param {Element} parent @param {Timeline} timeline */
function drawTimeline(parent, timeline) {
  const whole = { min: 0, max: timeline.end };
  const controls = append(parent, "div");
  controls.className = "controls";
  const first = charts.length;
  /** @param {View} to */
  const show = (to) => {
    const length = Math.min(Math.max(to.max - to.min, 100), timeline.end);
    const min = Math.min(Math.max(to.min, 0), timeline.end - length);
    view = { min, max: min + length };
    for (const chart of own) chart.setScale("x", view);
    shown.textContent = `${clock(view.min)} to ${clock(view.max)}. Drag across a chart to zoom; double-click for the whole run.`;
  };
  /** @type {[string, string, number, number][]} */
  const moves = [["+", "Zoom in", 0.25, -0.25], ["−", "Zoom out", -0.5, 0.5], ["←", "Earlier", -0.5, -0.5], ["→", "Later", 0.5, 0.5]];
  for (const [text, name, left, right] of moves) {
    const button = append(controls, "button", text);
    button.title = button.ariaLabel = name;
    button.onclick = () => {
      const { min, max } = view ?? whole;
      show({ min: min + left * (max - min), max: max + right * (max - min) });
    };
  }
  const stretches = [
    { name: "Whole run", from: 0, to: timeline.end }, ...(timeline.groups ?? []), ...(timeline.steady ?? []),
  ];
  const choice = append(controls, "select");
  choice.ariaLabel = "Stretch of the run to show";
  append(choice, "option", "Show…").hidden = true;
  for (const { name } of stretches) append(choice, "option", name);
  choice.onchange = () => {
    const { from, to } = stretches[choice.selectedIndex - 1];
    show({ min: from, max: to });
    choice.selectedIndex = 0;
  };
  const shown = append(controls, "output");
  drawLanes(parent, timeline, show);
  for (const panel of timeline.panels) drawPanel(parent, timeline, panel, show);
  const own = charts.slice(first);
  show(view ?? whole);
}

/** @param {Element} parent @param {Plot} plot */
function drawPlot(parent, plot) {
  const levels = plot.levels ?? [];
  const xs = [...plot.x, ...levels.map(({ value }) => value)];
  const [low, high] = [Math.min(...xs), Math.max(...xs)];
  const pad = (high - low) / 16 || Math.abs(high) / 10 || 1;
  const above = overlay((ctx, chart, width, height) => {
    // The labels stand above the plot, each in the first of two rows that has room.
    const taken = [-Infinity, -Infinity];
    for (const level of [...levels].sort((a, b) => a.value - b.value)) {
      const x = Math.round(chart.valToPos(level.value, "x")) + 0.5;
      const needed = ctx.measureText(level.name).width;
      const left = Math.min(x - needed / 2, width + 12 - needed);
      const row = left > taken[0] ? 0 : 1;
      const start = Math.max(left, taken[row]);
      rule(ctx, level, [x, 0, x, height]);
      label(ctx, level.name, start, -7 - 12 * row);
      taken[row] = start + needed + 6;
    }
  });
  const bars = { paths: uPlot.paths.bars?.({ size: [0.9, 40] }), fill: colour("s0") + "b0", width: 0, points: { show: false } };
  mount(titled(parent, plot.title), {
    height: plot.bars ? 145 : 220, padding: [26, 14, 0, 0],
    legend: { ...legend(), show: !plot.bars, live: false }, cursor: { show: false },
    scales: { x: { time: false, range: () => [low - pad, high + pad] }, y: { range: (_, __, max) => [0, max * 1.05 || 1] } },
    axes: [
      axis({ size: 22, space: 56, label: plot.xUnit, ...(plot.bars ? { grid: { show: false } } : { splits: plot.x }) }),
      axis({ size: 42, space: 24, label: plot.unit, ...(plot.bars && { incrs: [0, 1, 2, 3, 4, 5, 6].flatMap((e) => [10 ** e, 2 * 10 ** e, 5 * 10 ** e]) }) }),
    ],
    series: [{}, ...plot.series.map(({ name }, index) => {
      const series = line(name, index, plot.unit);
      // Later curves are dashed and finer, so that equal ones do not hide each other.
      return plot.bars ? { ...series, ...bars } : { ...series, width: 2, dash: index ? [7 - 2 * index, 5] : [], points: { ...series.points, size: 9 - 2 * index } };
    })],
    hooks: { draw: [above] },
  }, [plot.x, ...plot.series.map(({ values }) => values)]);
}

const sources = Array.from(document.querySelectorAll(".timeline, .plot"), (element) => ({ element, data: JSON.parse(element.textContent ?? "") }));
let drawnWidth = 0;

// A canvas follows neither the colour scheme nor the width, so each change draws it anew.
function drawAll() {
  const scrolled = window.scrollY;
  for (const chart of charts.splice(0)) chart.destroy();
  for (const { element, data } of sources) {
    element.replaceChildren();
    (element.className === "timeline" ? drawTimeline : drawPlot)(element, data);
  }
  drawnWidth = document.documentElement.clientWidth;
  queueMicrotask(() => window.scrollTo(0, scrolled));
}

/** @param {boolean} printing */
function setPrinting(printing) {
  document.documentElement.classList.toggle("printing", printing);
  drawAll();
}

drawAll();
window.addEventListener("resize", () => document.documentElement.clientWidth !== drawnWidth && drawAll());
window.matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
window.addEventListener("beforeprint", () => setPrinting(true));
window.addEventListener("afterprint", () => setPrinting(false));

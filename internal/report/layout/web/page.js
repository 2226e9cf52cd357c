// Draws the charts whose data the page holds as JSON. The types mirror chart.go.
"use strict";

/**
 * @typedef {{name: string, from: number, to: number}} Span
 * @typedef {{name: string, at: number, grave?: boolean}} Mark
 * @typedef {{name: string, value: number, limit?: boolean, during?: Span}} Level
 * @typedef {{name: string, steps?: number[], values: (number|null)[], means?: (number|null)[],
 *   perSlice?: number[], ids?: string[]}} Series
 * @typedef {{title: string, note?: string, unit: string, dots?: boolean, floating?: boolean,
 *   series: Series[], levels?: Level[]}} Panel
 * @typedef {{end: number, groups?: Span[], steady?: Span[], throttled?: Span[], marks?: Mark[], panels: Panel[]}} Timeline
 * @typedef {{title: string, xUnit: string, unit: string, bars?: boolean, x: number[], series: Series[], levels?: Level[]}} Plot
 * @typedef {{name: string, x: number, y: number, tone?: string, joined?: boolean}} Point
 * @typedef {{title: string, note?: string, xLabel: string, yLabel: string, points: Point[], xLevels?: Level[], yLevels?: Level[]}} Scatter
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
/** The moment that a link last led to. @type {Span|undefined} */
let linked;
/** Makes the timeline show a stretch of time. @type {(to: View) => void} */
let show = () => {};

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
  // Rounded down, as layout.Clock does, so that one moment has one time everywhere.
  const seconds = Math.floor(ms / 10 ** (3 - decimals) + 1e-6) / 10 ** decimals;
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

/** @typedef {{left: number, right: number, y: number}} Box */

/**
 * Writes a label at the first of some places where it covers no box, and adds its own.
 * @param {CanvasRenderingContext2D} ctx @param {string} text @param {{x: number, y: number}[]} places @param {Box[]} boxes @param {number} edge
 */
function placeLabel(ctx, text, places, boxes, edge) {
  const { width } = ctx.measureText(text);
  const free = places.find(({ x, y }) => x >= 0 && x + width <= edge && !boxes.some((box) => Math.abs(box.y - y) < 12 && x < box.right && box.left < x + width));
  if (!free) return;
  label(ctx, text, free.x, free.y);
  boxes.push({ left: free.x - 2, right: free.x + width + 2, y: free.y });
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
  legendByKeyboard(chart);
  return chart;
}

/** @param {string} name @param {number} index @returns {uPlot.Series} */
function line(name, index) {
  const stroke = colour("s" + (index % 8));
  return { label: name, stroke, width: 1.25, points: { show: true, size: 4, width: 0, fill: stroke } };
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

/** @param {Timeline} timeline @returns {Omit<uPlot.Options, "width"|"height"|"series">} */
function sharedTime(timeline) {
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

/** One finger marks a stretch to zoom to, as the mouse does, and two pinch. @param {uPlot} chart */
function zoomByTouch(chart) {
  const { over } = chart;
  /** Where each finger began, as a time, and where it is. @type {Map<number, {time: number, x: number}>} */
  const fingers = new Map();
  /** @param {PointerEvent} event */
  const place = (event) => Math.min(Math.max(event.clientX - over.getBoundingClientRect().left, 0), over.clientWidth);
  /** @param {number} from @param {number} to */
  const mark = (from, to) => chart.setSelect({ left: Math.min(from, to), width: Math.abs(to - from), top: 0, height: over.clientHeight }, false);
  const forget = () => {
    fingers.clear();
    mark(0, 0);
  };
  over.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "touch") fingers.set(event.pointerId, { time: chart.posToVal(place(event), "x"), x: place(event) });
  });
  over.addEventListener("pointermove", (event) => {
    const finger = fingers.get(event.pointerId);
    if (!finger) return;
    finger.x = place(event);
    const [a, b] = fingers.values();
    if (!b) return mark(chart.valToPos(a.time, "x"), a.x);
    const perPixel = (b.time - a.time) / (b.x - a.x);
    mark(0, 0);
    if (perPixel > 0 && perPixel < Infinity) show({ min: a.time - a.x * perPixel, max: a.time + (over.clientWidth - a.x) * perPixel });
  });
  over.addEventListener("pointerup", (event) => {
    const finger = fingers.get(event.pointerId);
    if (!finger) return;
    const [dragged, time] = [fingers.size === 1 && Math.abs(place(event) - chart.valToPos(finger.time, "x")) > 20, chart.posToVal(place(event), "x")];
    forget();
    if (dragged) show({ min: Math.min(finger.time, time), max: Math.max(finger.time, time) });
  });
  // The browser cancels a finger that scrolls the page.
  over.addEventListener("pointercancel", forget);
}

/** Lets the keyboard hide and show a series, as a click in the legend does. @param {uPlot} chart */
function legendByKeyboard(chart) {
  chart.root.querySelectorAll(".u-series th").forEach((element, row, all) => {
    const [entry, index] = [/** @type {HTMLElement} */ (element), row + chart.series.length - all.length];
    if (index === 0) return;
    Object.assign(entry, { tabIndex: 0, role: "button", ariaPressed: "true" });
    entry.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      chart.setSeries(index, { show: !chart.series[index].show });
    };
    (chart.hooks.setSeries ??= []).push(() => (entry.ariaPressed = String(chart.series[index].show)));
  });
}

/** The index of the first of some rising numbers that is not below a value. @param {ArrayLike<number>} numbers @param {number} value */
function search(numbers, value) {
  let [low, high] = [0, numbers.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numbers[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Finds the value of a series that is under the pointer: a dot close to it, or
 * the nearer end of a line that passes it. In a gap there is none.
 * @param {uPlot} chart @param {Panel} panel @param {Series} series @param {number[]} times
 */
function underPointer(chart, panel, { values }, times) {
  const left = chart.cursor.left ?? -1;
  if (left < 0) return undefined;
  const next = search(times, chart.posToVal(left, "x"));
  const away = (/** @type {number} */ i) => Math.abs(chart.valToPos(times[i], "x") - left);
  const ends = [next - 1, next].filter((i) => typeof values[i] === "number").sort((a, b) => away(a) - away(b));
  const reach = panel.dots ? 5 : ends.length === 2 ? Infinity : 1;
  return ends.find((i) => away(i) <= reach);
}

/** Puts a value into words. One of a thinned series stands for its whole slice of time. @param {Panel} panel @param {Series} series @param {number[]} times @param {number} at */
function readout({ unit }, { values, means, perSlice = [], ids }, times, at) {
  const request = (/** @type {number} */ i) => (ids ? `${ids[i]}, sent at ${clock(times[i])}` : "");
  let [first, slice] = [0, 0];
  while (slice < perSlice.length && first + perSlice[slice] <= at) first += perSlice[slice++];
  const own = values.slice(first, first + (perSlice[slice] ?? 0)).filter((value) => value !== null);
  const [low, high] = [Math.min(...own), Math.max(...own)];
  if (!means || (ids && own.length === 1)) return `${figure(values[at] ?? NaN)} ${unit}` + (ids ? ` (${request(at)})` : "");
  return `mean ${figure(means[at] ?? NaN)} ${unit}, range ${figure(low)} to ${figure(high)}` + (ids ? ` (slowest ${request(values.indexOf(high, first))})` : "");
}

/** @param {uPlot.Axis} own */
function timeAxis(own) {
  return axis({ incrs: TIME_STEPS, space: 76, size: 24, values: (_, ticks, __, ___, step) => ticks.map((tick) => clock(tick, step)), ...own });
}

/** Draws groups, the steady window, throttling and failures, a lane each. @param {Element} parent @param {Timeline} timeline */
function drawLanes(parent, timeline) {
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
      // A step that has no room for "load/0.707" may have room for "0.707".
      const name = [span.name, span.name.slice(span.name.lastIndexOf("/") + 1)].find((text) => width > ctx.measureText(text).width + 2);
      if (name) ctx.fillText(name, left + (width - ctx.measureText(name).width) / 2, top + LANE_HEIGHT / 2 + 1);
      else if (tone === "bad" && width >= 0 && Math.min(next, room) - left > needed + 10) ctx.fillText(span.name, left + 5, top + LANE_HEIGHT / 2 + 1);
    });
  }));
  const shared = sharedTime(timeline);
  const chart = mount(frame, {
    ...shared, height: lanes.length * LANE_HEIGHT + 8, padding: [4, 28, 4, AXIS_WIDTH], legend: { show: false },
    series: [{}, {}], axes: [{ show: false }, { show: false }], hooks: { ...shared.hooks, draw: [draw] },
  }, [[0, timeline.end], [null, null]]);
  zoomByTouch(chart);
  chart.over.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    const near = lanes[Math.floor(offsetY / LANE_HEIGHT)]?.spans.filter(({ from, to }) =>
      chart.valToPos(from, "x") - 3 <= offsetX && offsetX <= chart.valToPos(to, "x") + 3);
    chart.over.title = (near ?? []).slice(0, 8).map(({ name, from }) => `${clock(from)} ${name}`).join("\n");
  });
}

/** @param {Element} parent @param {Timeline} timeline @param {Panel} panel */
function drawPanel(parent, timeline, panel) {
  const times = panel.series.map(({ steps = [] }) => {
    let time = 0;
    return steps.map((step) => (time += step));
  });
  const thinned = panel.series.flatMap(({ name, means }, index) => (means ? [{ name, values: means, index }] : []));
  const drawn = [...panel.series.map(({ values }, index) => ({ values, index })), ...thinned];
  // In this mode a gap also covers the times at which only other series have readings.
  const EXPAND_GAPS = 2;
  const data = uPlot.join(drawn.map(({ values, index }) => [times[index], values]), drawn.map(() => [EXPAND_GAPS, EXPAND_GAPS]));
  const all = panel.series.flatMap(({ values }) => values).filter((value) => value !== null);
  const [least, most] = [all.reduce((a, b) => Math.min(a, b), Infinity), all.reduce((a, b) => Math.max(a, b), 0)];
  // A limit far above every reading would press them flat, so it is only named at the top.
  const distant = (panel.levels ?? []).filter(({ value }) => !panel.floating && value > 3 * most);
  const levels = (panel.levels ?? []).filter((level) => !distant.includes(level));
  const log = Boolean(panel.dots) && least > 0 && most > 30 * least && levels.every(({ value }) => value > 0);
  /** @param {uPlot} chart @param {number} index */
  const pointed = (chart, index) => underPointer(chart, panel, panel.series[index], times[index]);
  /** @param {number} index @returns {uPlot.Series.Value} */
  const value = (index) => (chart) => {
    const at = pointed(chart, index);
    if (at !== undefined) return readout(panel, panel.series[index], times[index], at);
    return panel.dots || (chart.cursor.left ?? -1) < 0 ? "" : "no reading";
  };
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
    const boxes = /** @type {Box[]} */ ([]);
    const inView = (panel.levels ?? []).map((level) => {
      const [left, right] = level.during ? [level.during.from, level.during.to].map((time) => chart.valToPos(time, "x")) : [0, width];
      const y = distant.includes(level) ? 14 : Math.round(chart.valToPos(level.value, "y")) + 0.5;
      return { level, left: Math.max(left, 0), right: Math.min(right, width), y };
    }).filter(({ left, right }) => left <= right).sort((a, b) => Number(b.level.limit ?? 0) - Number(a.level.limit ?? 0));
    for (const { level, left, right, y } of inView) if (levels.includes(level)) rule(ctx, level, [left, y, Math.max(right, left + 8), y]);
    for (const { level, left, y } of inView) {
      const text = `${distant.includes(level) ? "↑ " : ""}${level.name} ${figure(level.value)} ${panel.unit}`;
      const x = Math.max(Math.min(left + 4, width - ctx.measureText(text).width), 0);
      ctx.fillStyle = colour(level.limit ? "bad" : "quiet");
      // A label stands off its rule, which it might otherwise hide whole.
      const places = [x, ...boxes.map(({ right }) => right + 8).filter((edge) => edge > x)].flatMap((x) => [{ x, y: y - 7 }, { x, y: y + 8 }]);
      placeLabel(ctx, text, places, boxes, width + 24);
    }
    if (linked) {
      ctx.fillStyle = colour("s0");
      ctx.globalAlpha = 0.25;
      fillSpan(chart, linked, 0, height);
      ctx.globalAlpha = 1;
    }
    for (const { name, at, grave } of timeline.marks ?? []) {
      const left = Math.round(chart.valToPos(at, "x")) + 0.5;
      if (grave && left >= 0 && left <= width) rule(ctx, { name, value: at, limit: true }, [left, 0, left, height]);
    }
  });
  const shared = sharedTime(timeline);
  const note = [panel.note, log && "logarithmic scale"].filter(Boolean).join("; ");
  const frame = titled(parent, `${panel.title}, ${panel.unit}`, note);
  const chart = mount(frame, {
    ...shared, height: 140, legend: legend(),
    cursor: {
      ...shared.cursor,
      dataIdx: (self, series, nearest) => {
        if (series === 0) return nearest;
        const { index } = drawn[series - 1];
        const at = pointed(self, index);
        return at === undefined ? null : search(data[0], times[index][at]);
      },
    },
    scales: { ...shared.scales, y: { distr: log ? 3 : 1, range } },
    axes: [timeAxis({}), axis({
      size: AXIS_WIDTH, space: 24,
      ...(log && { splits: (_, __, min, max) => decades(min, max), filter: (_, ticks) => ticks }),
    })],
    series: [{ value: (self) => ((self.cursor.left ?? -1) < 0 ? "" : clock(self.posToVal(self.cursor.left ?? 0, "x"))) }, ...[
      ...panel.series.map(({ name, means }, index) => ({ ...line(name, index), value: value(index), alpha: means ? Math.min(0.25, 0.5 / thinned.length) : 1 })),
      ...thinned.map(({ name, index }) => ({ ...line(name, index), class: "means" })),
    ].map((series) => (panel.dots ? { ...series, paths: () => null } : { ...series, points: { ...series.points, show: false, filter: loneReadings } }))],
    hooks: {
      ...shared.hooks, drawClear: [behind], draw: [above],
      // uPlot updates the legend only when the nearest reading changes, which in a gap it does not.
      setCursor: [(self) => self.setLegend({}, false)],
      // A click in the legend hides a series, and its means with it.
      setSeries: [(self, at, { show }) => thinned.forEach(({ index }, i) => {
        if (at === index + 1 && typeof show === "boolean") self.setSeries(panel.series.length + 1 + i, { show });
      })],
    },
  }, data);
  zoomByTouch(chart);
  // The legend has room for what the pointer adds to it, so that the charts do not jump. It stands beside the title if that fits.
  const key = /** @type {HTMLElement} */ (chart.root.querySelector(".u-legend"));
  const room = (/** @type {string} */ parts) => [...frame.querySelectorAll(parts)].reduce((sum, part) => sum + part.getBoundingClientRect().width + 12, 0);
  const each = (thinned.length > 0 ? 230 : 70) + (panel.dots ? 200 : 0);
  const needed = room(".u-series") + 50 + each * Math.min(panel.series.length, panel.dots ? 3 : Infinity);
  if (needed + room("figcaption > *") + 28 < frame.clientWidth) key.classList.add("beside");
  else if (frame.clientWidth > 700) key.style.height = `${19 * Math.ceil(needed / frame.clientWidth)}px`;
}

/** The ticks of a logarithmic axis, as many as there is room to label. @param {number} min @param {number} max */
function decades(min, max) {
  const steps = max > 300 * min ? [1] : max > 10 * min ? [1, 3] : [1, 2, 5];
  const ticks = [];
  for (let power = Math.floor(Math.log10(min)); 10 ** power <= max; power++) ticks.push(...steps.map((step) => step * 10 ** power));
  return ticks.filter((tick) => min <= tick && tick <= max);
}

/** @param {Element} parent @param {Timeline} timeline */
function drawTimeline(parent, timeline) {
  const whole = { min: 0, max: timeline.end };
  const controls = append(parent, "div");
  controls.className = "controls";
  const first = charts.length;
  show = (to) => {
    const length = Math.min(Math.max(to.max - to.min, 100), timeline.end);
    const min = Math.min(Math.max(to.min, 0), timeline.end - length);
    view = { min, max: min + length };
    for (const chart of own) chart.setScale("x", view);
    shown.textContent = `${clock(view.min)} to ${clock(view.max)}. Drag across a chart to zoom; double-click for the whole run.`;
    if (matchMedia("(pointer: coarse)").matches) shown.textContent = `${clock(view.min)} to ${clock(view.max)}. Drag across a chart, or pinch, to zoom.`;
    // The list keeps its choice for as long as that is shown, so that the arrow keys can go through it.
    const isShown = (/** @type {Span|undefined} */ span) => span?.from === to.min && span?.to === to.max;
    if (!isShown(stretches[choice.selectedIndex - 1])) choice.selectedIndex = stretches.findIndex(isShown) + 1;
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
  };
  const shown = append(controls, "output");
  drawLanes(parent, timeline);
  for (const panel of timeline.panels) drawPanel(parent, timeline, panel);
  const own = charts.slice(first);
  show(view ?? whole);
}

/** Leaves out each tick's label that would touch the one before. @param {uPlot} chart @param {number[]} ticks */
function withRoom(chart, ticks) {
  const [characterWidth, gap] = [7, 6];
  let taken = -Infinity;
  return ticks.map((tick) => {
    const [middle, half] = [chart.valToPos(tick, "x"), (figure(tick).length * characterWidth) / 2];
    if (middle - half < taken) return null;
    taken = middle + half + gap;
    return tick;
  });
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
      axis({ size: 22, space: 56, label: plot.xUnit, ...(plot.bars ? { grid: { show: false } } : { splits: plot.x, filter: withRoom }) }),
      axis({ size: 42, space: 24, label: plot.unit, ...(plot.bars && { incrs: [0, 1, 2, 3, 4, 5, 6].flatMap((e) => [10 ** e, 2 * 10 ** e, 5 * 10 ** e]) }) }),
    ],
    series: [{}, ...plot.series.map(({ name }, index) => {
      const series = line(name, index);
      // Later curves are dashed and finer, so that equal ones do not hide each other.
      return plot.bars ? { ...series, ...bars } : { ...series, width: 2, dash: index ? [7 - 2 * index, 5] : [], points: { ...series.points, size: 9 - 2 * index } };
    })],
    hooks: { draw: [above] },
  }, [plot.x, ...plot.series.map(({ values }) => values)]);
}

/** @param {Element} parent @param {Scatter} scatter */
function drawScatter(parent, { title, note, xLabel, yLabel, points, xLevels = [], yLevels = [] }) {
  /** @param {number[]} values @param {Level[]} levels @returns {() => uPlot.Range.MinMax} */
  const around = (values, levels) => () => {
    const all = [...values, ...levels.map(({ value }) => value)];
    const [low, high] = [Math.min(...all), Math.max(...all)];
    const pad = Math.max((high - low) / 8, Math.abs(high) / 50) || 1;
    return [low >= 0 ? Math.max(low - pad, 0) : low - pad, high + pad];
  };
  /** @param {uPlot} chart */
  const placed = (chart) => points.map((point) => ({ point, x: chart.valToPos(point.x, "x"), y: chart.valToPos(point.y, "y") }));
  const draw = overlay((ctx, chart, width, height) => {
    const dots = placed(chart);
    const boxes = dots.map(({ x, y }) => ({ left: x - 5, right: x + 5, y }));
    ctx.strokeStyle = colour("s0");
    ctx.beginPath();
    for (const { x, y } of dots.filter(({ point }) => point.joined).sort((a, b) => a.x - b.x)) ctx.lineTo(x, y);
    ctx.stroke();
    for (const level of xLevels) {
      const x = Math.round(chart.valToPos(level.value, "x")) + 0.5;
      rule(ctx, level, [x, 0, x, height]);
      placeLabel(ctx, level.name, [{ x: x + 5, y: 6 }, { x: x - 5 - ctx.measureText(level.name).width, y: 6 }], boxes, width);
    }
    for (const level of yLevels) {
      const y = Math.round(chart.valToPos(level.value, "y")) + 0.5;
      rule(ctx, level, [0, y, width, y]);
      placeLabel(ctx, level.name, [{ x: 4, y: y - 8 }, { x: width - ctx.measureText(level.name).width, y: y - 8 }], boxes, width);
    }
    for (const { point, x, y } of dots) {
      ctx.fillStyle = colour(point.tone ?? "s0");
      ctx.beginPath();
      ctx.arc(x, y, 4.5, 0, 2 * Math.PI);
      ctx.fill();
      const needed = ctx.measureText(point.name).width;
      placeLabel(ctx, point.name, [0, -12, 12].flatMap((up) => [{ x: x + 9, y: y + up }, { x: x - 9 - needed, y: y + up }]), boxes, width + 12);
    }
  });
  const chart = mount(titled(parent, title, note), {
    height: 320, padding: [12, 14, 0, 0], legend: { show: false }, cursor: { show: false }, series: [{}, {}], hooks: { draw: [draw] },
    scales: { x: { time: false, range: around(points.map(({ x }) => x), xLevels) }, y: { range: around(points.map(({ y }) => y), yLevels) } },
    axes: [axis({ size: 22, space: 70, label: xLabel }), axis({ size: 46, space: 36, label: yLabel })],
  }, [[0, 1], [null, null]]);
  const pointed = append(chart.root, "p", "\u00a0");
  pointed.className = "note";
  chart.over.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    const near = placed(chart).filter(({ x, y }) => Math.hypot(x - offsetX, y - offsetY) < 12);
    pointed.textContent = near.map(({ point }) => `${point.name}: ${figure(point.x)}, ${figure(point.y)}`).join("; ") || "\u00a0";
  });
}

/** @type {Record<string, (parent: Element, data: any) => void>} */
const painters = { timeline: drawTimeline, plot: drawPlot, scatter: drawScatter };
const sources = Array.from(document.querySelectorAll(".timeline, .plot, .scatter"), (element) => ({ element, data: JSON.parse(element.textContent ?? "") }));
let drawnWidth = 0;

// A canvas follows neither the colour scheme nor the width, so each change draws it anew.
function drawAll() {
  const scrolled = window.scrollY;
  for (const chart of charts.splice(0)) chart.destroy();
  for (const { element, data } of sources) {
    element.replaceChildren();
    painters[element.className](element, data);
  }
  drawnWidth = document.documentElement.clientWidth;
  queueMicrotask(() => window.scrollTo(0, scrolled));
}

/** @type {View|undefined} */
let viewOnScreen;

/** A print shows the whole run, whatever the screen does. @param {boolean} printing */
function setPrinting(printing) {
  if (printing === document.documentElement.classList.contains("printing")) return;
  document.documentElement.classList.toggle("printing", printing);
  [view, viewOnScreen] = printing ? [undefined, view] : [viewOnScreen, undefined];
  drawAll();
}

for (const link of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("a[data-from]"))) {
  link.onclick = () => {
    linked = { name: link.dataset.name ?? "", from: Number(link.dataset.from), to: Number(link.dataset.to) };
    const end = sources.find(({ element }) => element.className === "timeline")?.data.end;
    const margin = Math.max(2 * (linked.to - linked.from), end / 50, 3000);
    show({ min: linked.from - margin, max: linked.to + margin });
    document.querySelector(".controls output")?.prepend(`Shaded: ${linked.name} at ${clock(linked.from)}. `);
  };
}

drawAll();
window.addEventListener("resize", () => document.documentElement.clientWidth !== drawnWidth && drawAll());
window.matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
window.addEventListener("beforeprint", () => setPrinting(true));
window.addEventListener("afterprint", () => setPrinting(false));

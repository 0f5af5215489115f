// Draws the data of charts.py with BokehJS. Users' text is only ever set as text.
const PIXELS = 4 / 3; // to a point
const { INK, MUTED, EDGE, RULE } = JSON.parse(document.getElementById("colours").textContent);
const page = JSON.parse(document.getElementById("charts").textContent);
const charts = [], hidden = new Set(), decoded = new Map();
let times = null; // the stretch of time that is zoomed in on

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// A column's numbers, with NaN for those that have no place on the axis.
function column(index, log) {
  const key = `${index} ${log}`, width = +page.columns[index][0];
  if (!decoded.has(key)) {
    const text = atob(page.columns[index].slice(1)), size = Math.max(width, 4);
    const bytes = new Uint8Array((text.length / width) * size);
    for (let k = 0; k < text.length; k++) bytes[width === 3 ? k + Math.floor(k / 3) + 1 : k] = text.charCodeAt(k);
    const values = Float64Array.from(new (size === 4 ? Float32Array : Float64Array)(bytes.buffer));
    const placed = values.map((v) => (Number.isFinite(v) && !(log && v <= 0) ? Math.max(-1e300, Math.min(v, 1e300)) : NaN));
    decoded.set(key, { values: placed, digits: { 3: 4, 4: 6, 8: 12 }[width] });
  }
  return decoded.get(key);
}

function number(value, digits) {
  const rounded = +value.toPrecision(digits), size = Math.abs(rounded);
  const text = size && (size < 1e-3 || size >= 1e5) ? rounded.toExponential().replace("+", "") : String(rounded);
  return Number.isNaN(value) ? "-" : text.replaceAll("-", "−");
}

// The ends of an axis that takes in the values from low to high.
function ends(axis, low, high) {
  if (axis.limits) return axis.limits;
  [low, high] = low <= high ? [low, high].map((v) => (axis.log ? Math.log10(v) : v)) : [0, 0];
  let room = axis.margin * (high - low);
  if (high - low <= Math.max(1e-13 * Math.abs(high), 1e-300)) room = axis.log || Math.abs(high) < 1e-300 ? 0.5 : 0.05 * Math.abs(high);
  return [low - room, high + room].map((v) => (axis.log ? 10 ** Math.min(v, 305) : v));
}

function styleAxis(axis, grid, given, most) {
  const plain = (write) => Object.assign(new Bokeh.BasicTickFormatter(), { doFormat: (ticks) => ticks.map(write) });
  const labels = new Map(given.ticks ?? []), shortened = (text) => (text.length > 22 ? `${text.slice(0, 21)}…` : text);
  if (given.ticks) axis.ticker = grid.ticker = new Bokeh.FixedTicker({ ticks: [...labels.keys()] });
  else axis.ticker.setv({ desired_num_ticks: most, ...(given.whole && { min_interval: 1 }) });
  if (given.log) {
    // Within two decades Bokeh spaces its ticks evenly, which leaves the lower half of the axis bare.
    const usual = axis.ticker.get_ticks_no_defaults.bind(axis.ticker);
    axis.ticker.get_ticks_no_defaults = (low, high, ...rest) => {
      const round = [1, 2, 5, 10, 20, 50, 100, 200, 500].map((m) => m * 10 ** Math.floor(Math.log10(low)));
      return high > 8 * low && high < 100 * low ? { major: round, minor: [] } : usual(low, high, ...rest);
    };
  }
  axis.formatter = plain((tick) => shortened(labels.get(tick) ?? number(tick, 12)));
  axis.setv({ axis_line_color: EDGE, major_tick_line_color: null, minor_tick_line_color: null, major_tick_out: 0 });
  axis.setv({ major_label_text_color: MUTED, major_label_text_font: "system-ui", major_label_text_font_size: "12px" });
  axis.major_label_policy = new Bokeh.NoOverlap();
  grid.grid_line_color = RULE;
}

function drawMark(plot, mark, scale) {
  const { colour: color, alpha } = mark, size = mark.size * scale;
  const values = mark.values && { value: mark.values.map((v) => v ?? NaN) };
  const points = { x: { field: "x" }, y: { field: "y" }, source: { x: mark.x, y: mark.y, ...values } };
  const dots = (size) => plot.scatter({ ...points, size, fill_color: color, fill_alpha: alpha, line_color: null });
  switch (mark.kind) {
    case "Line":
      if (mark.x.length === 1) return dots(4);
      return plot.line({ ...points, color, alpha, line_width: mark.width * scale, line_dash: mark.dashed ? [5, 3] : [], line_join: "round" });
    case "Dots":
      return dots(size);
    case "Words": {
      const font = { text_color: color, text_font: "system-ui", text_font_size: `${size}px` };
      return plot.text({ ...points, text: { value: mark.text }, text_align: "center", text_baseline: "middle", ...font });
    }
    case "Cells": {
      const [low, high] = mark.limits, palette = mark.palette, [width, height] = mark.size;
      const mapper = new (mark.log ? Bokeh.LogColorMapper : Bokeh.LinearColorMapper)({ palette, low, high, nan_color: EDGE });
      const bar = new Bokeh.ColorBar({ color_mapper: mapper, width: 10, padding: 4, major_tick_line_color: null, background_fill_alpha: 0 });
      bar.formatter = Object.assign(new Bokeh.BasicTickFormatter(), { doFormat: (ticks) => ticks.map((tick) => number(tick, 3)) });
      plot.add_layout(bar, "right");
      const color = { field: "value", transform: mapper };
      return plot.rect({ ...points, width, height, fill_color: color, line_color: color });
    }
    default:
      return plot.patch({ ...points, fill_color: color, fill_alpha: alpha, line_color: null });
  }
}

class Chart {
  constructor(data, box) {
    Object.assign(this, data, { box, area: element("div", "plot") });
    this.marks = data.marks.map((mark) => ({ ...mark, columns: [mark.x, mark.y] }));
    const title = element("h3", "", data.title, element("span", "", data.y.label && (data.timed ? ` (${data.y.label})` : ` ↑ ${data.y.label}`)));
    box.append(title, this.area, element("p", "across", data.x.label));
    if (data.bare) this.area.style.cssText = `height:auto;aspect-ratio:${data.x.limits[1] / data.y.limits[1]};max-width:${2 * PIXELS * data.x.limits[1]}px`;
    else Object.assign(this.area, { tabIndex: 0, role: "group", ariaLabel: `Chart of ${data.title}. Arrow keys read its values.` });
  }

  get shown() {
    return this.marks.filter((mark) => !hidden.has(mark.label) && !hidden.has(mark.group));
  }

  // The ends of both axes: all that is shown, or what lies within the stretch of time.
  extent() {
    const [from, to] = (this.timed && times) || [-Infinity, Infinity];
    let [left, right, low, high] = [Infinity, -Infinity, Infinity, -Infinity];
    for (const { x, y } of this.shown) {
      for (let k = 0; k < x.length; k++) {
        if (x[k] < left) left = x[k];
        if (x[k] > right) right = x[k];
        const within = (x[k] >= from && x[k] <= to) || (x[k] < from && x[k + 1] > to) || (x[k - 1] < from && x[k] > to);
        if (within && y[k] < low) low = y[k];
        if (within && y[k] > high) high = y[k];
      }
    }
    for (const { start, end } of this.spans) if (start !== null) [left, right] = [Math.min(left, start), Math.max(right, end)];
    return [(this.timed && times) || ends(this.x, left, right), ends(this.y, low, high)];
  }

  async draw() {
    for (const mark of this.marks) {
      const [x, y] = [column(mark.columns[0], this.x.log), column(mark.columns[1], this.y.log)];
      Object.assign(mark, { x: x.values, y: y.values, digits: y.digits });
    }
    const [x_range, y_range] = this.extent().map(([start, end]) => new Bokeh.Range1d({ start, end }));
    const type = (axis) => (this.bare ? null : axis.log ? "log" : "linear");
    const plot = (this.plot = Bokeh.Plotting.figure({
      ...{ x_range, y_range, x_axis_type: type(this.x), y_axis_type: type(this.y), sizing_mode: "stretch_both" },
      ...{ tools: [], toolbar_location: null, background_fill_color: null, border_fill_color: null, outline_line_color: null },
      ...(this.bare ? { min_border: 0 } : { min_border_left: 48, min_border_right: 12, min_border_top: 7 }),
    }));
    if (!this.bare) {
      styleAxis(plot.below[0], plot.center[0], this.x, Math.min(8, Math.round(this.area.clientWidth / 85)));
      styleAxis(plot.left[0], plot.center[1], this.y, 4);
      plot.add_tools(new Bokeh.BoxZoomTool({ dimensions: this.timed ? "width" : "both" }));
      listen(this);
    }
    for (const { start, end, colour } of this.spans.filter((span) => span.start !== null)) {
      const line = () => new Bokeh.Span({ location: start, dimension: "height", line_color: colour, line_dash: [5, 3], line_width: 1.5 });
      const shade = () => new Bokeh.BoxAnnotation({ left: start, right: end, fill_color: colour, fill_alpha: 1, line_color: null, level: "image" });
      plot.add_layout(start === end ? line() : shade());
    }
    const scale = this.bare ? this.area.clientWidth / (2 * this.x.limits[1]) : PIXELS;
    for (const mark of this.marks) mark.renderer = drawMark(plot, mark, scale);
    if (this.timed) x_range.change.connect(() => this.fitting || zoomTo([x_range.start, x_range.end]));
    this.view = await Bokeh.Plotting.show(plot, this.area);
    this.view.canvas_view.events_el.tabIndex = -1; // one stop of the Tab key for each chart
    await this.view.ready;
    this.fit();
    this.box.dataset.drawn = "";
  }

  fit() {
    if (!this.view) return;
    const shown = new Set(this.shown), extent = this.extent(), { width, height } = this.view.frame.bbox;
    for (const mark of this.marks) mark.renderer.visible = shown.has(mark);
    if (this.equal && width && height) {
      const unit = Math.max(...extent.map(([low, high], k) => (high - low) / [width, height][k]));
      extent.forEach(([low, high], k) => (extent[k] = [-1, 1].map((side) => (low + high + side * unit * [width, height][k]) / 2)));
    }
    [this.fitting, this.stale] = [true, false];
    extent.forEach(([start, end], k) => [this.plot.x_range, this.plot.y_range][k].setv({ start, end }));
    this.fitting = false;
  }
}

// Charts are drawn, and follow changes, one at a time and those on the screen first, so that the page never freezes.
let working = false;
async function work() {
  if (working) return;
  working = true;
  const due = (chart) => !chart.started || chart.stale;
  const seen = ({ box }) => box.getBoundingClientRect().bottom > 0 && box.getBoundingClientRect().top < innerHeight;
  for (let chart; (chart = charts.find((each) => due(each) && seen(each)) ?? charts.find(due)); ) {
    if (chart.started) chart.fit();
    else await ((chart.started = true), chart.draw().catch(reportError));
    await new Promise((go) => (charts.some((each) => due(each) && seen(each)) ? setTimeout(go) : setTimeout(go, 50)));
  }
  working = false;
}

function refresh(which = () => true) {
  for (const chart of charts) if (chart.view && which(chart)) chart.stale = true;
  setTimeout(work);
}

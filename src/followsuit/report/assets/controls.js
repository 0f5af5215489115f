// What the reader can do with the charts of charts.js: zoom in time, read values, and hide or single out a line.
const readout = document.getElementById("readout"), cursor = document.getElementById("cursor");
const zoomForm = document.getElementById("zoom");

// `stretch` is [from, to], or null for the whole run.
function zoomTo(stretch) {
  if (stretch && !(stretch[1] - stretch[0] > 1e-9 * Math.abs(stretch[1]))) return;
  times = stretch;
  [zoomForm.elements.from.value, zoomForm.elements.to.value] = stretch?.map((t) => +t.toPrecision(6)) ?? ["", ""];
  refresh((chart) => chart.timed);
}

function wholeRun() {
  const lines = charts.filter((chart) => chart.timed).flatMap((chart) => chart.marks.map((mark) => mark.columns[0]));
  const all = [...new Set(lines)].map((index) => column(index, false).values.filter(Number.isFinite));
  return [Math.min, Math.max].map((end) => end(...all.filter((x) => x.length).map((x) => x.reduce((a, b) => end(a, b)))));
}

// The first of `count` places at which `distance` is least.
function nearest(count, distance) {
  let [best, least] = [-1, Infinity];
  for (let k = 0; k < count; k++) if (distance(k) < least) [best, least] = [k, distance(k)];
  return [best, least];
}

// Against time, every line at that instant. Elsewhere, the point nearest to the pointer.
function reading(chart, across, down) {
  const { x_scale, y_scale } = chart.view.frame, at = x_scale.invert(across);
  const name = (mark) => [mark.label, mark.group].filter(Boolean).join(" of ");
  const written = (axis, value, digits) => new Map(axis.ticks ?? []).get(value) ?? number(value, digits);
  const found = chart.shown.filter((mark) => mark.kind !== "Words").map((mark) => {
    const { x, y } = mark, count = mark.kind === "Band" && chart.timed ? x.length / 2 : x.length;
    const apart = (k) => (chart.timed ? Math.abs(x[k] - at) : Math.hypot(x_scale.compute(x[k]) - across, y_scale.compute(y[k]) - down));
    const [k, distance] = nearest(count, apart);
    const values = (count < x.length ? [y[k], y.at(-1 - k)] : [y[k]]).map((v) => written(chart.y, v ?? NaN, mark.digits));
    return { mark, k, distance, row: [mark, name(mark), values.join(" to ")] };
  }).filter(({ k }) => k >= 0);
  if (!found.length) return null;
  const { mark, k, row } = found.reduce((a, b) => (b.distance < a.distance ? b : a)), x = mark.x[k];
  if (chart.timed) {
    const reaches = ({ mark, k }) => (k > 0 || mark.x[0] <= x) && (k < mark.x.length - 1 || mark.x[k] >= x); // a run may end early
    return { x, heading: `t = ${number(x, 6)} s`, rows: found.filter(reaches).map(({ row }) => row) };
  }
  const rows = [[null, chart.x.label || "x", written(chart.x, x, 4)], [null, chart.y.label || "y", row[2]]];
  return { x, heading: mark.kind === "Cells" ? number(mark.values[k] ?? NaN, 4) : name(mark), rows };
}

function swatch({ kind, colour, alpha, dashed }) {
  const made = element("i", `swatch ${kind}`);
  Object.assign(made.style, { color: colour, opacity: alpha, borderStyle: dashed ? "dashed" : "solid" });
  return made;
}

function showReadout(chart, across, down) {
  const frame = chart?.view?.frame.bbox, inside = frame && across >= frame.left - 1 && across <= frame.right + 1;
  const found = inside && reading(chart, across, down);
  readout.hidden = cursor.hidden = !found;
  if (!found) return;
  const rows = found.rows.map(([mark, name, value]) => element("div", "", mark ? swatch(mark) : "", name, element("b", "", value)));
  readout.replaceChildren(element("div", "", found.heading), ...rows);
  const { left, top } = chart.area.getBoundingClientRect(), x = left + chart.view.frame.x_scale.compute(found.x);
  const beside = x + 14 + readout.offsetWidth < document.documentElement.clientWidth ? x + 14 : x - 14 - readout.offsetWidth;
  readout.style.translate = `${Math.max(4, beside)}px ${scrollY + top + frame.top}px`;
  Object.assign(cursor.style, { translate: `${x}px ${scrollY + top + frame.top}px`, height: `${frame.height}px` });
}

function listen(chart) {
  const { area } = chart, reset = () => (chart.timed ? zoomTo(null) : chart.fit());
  let share = 0.5; // where the keyboard reads, across the chart
  for (const type of ["pointermove", "pointerdown"]) {
    area.addEventListener(type, ({ clientX, clientY }) => {
      const { left, top } = area.getBoundingClientRect();
      showReadout(chart, clientX - left, clientY - top);
    }, true);
  }
  area.addEventListener("pointerleave", (event) => event.pointerType === "touch" || showReadout(null));
  area.addEventListener("blur", () => showReadout(null));
  area.addEventListener("dblclick", reset);
  area.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -0.02, ArrowRight: 0.02 }[event.key], factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (event.key === "Escape") return reset();
    if (!(step || factor) || event.ctrlKey || event.metaKey || !chart.view) return;
    event.preventDefault();
    share = Math.max(0, Math.min(share + (step ?? 0), 1));
    if (factor && chart.timed) {
      const [first, last] = wholeRun(), [from, to] = times ?? [first, last], at = from + share * (to - from);
      zoomTo([Math.max(first, at - factor * (at - from)), Math.min(last, at + factor * (to - at))]);
      chart.fit();
    }
    const { left, width, vcenter } = chart.view.frame.bbox;
    showReadout(chart, left + share * width, vcenter);
  });
}

// A button for each label. A click hides its marks in every chart, and a double click hides the other lines instead.
function legend(marks) {
  const named = [...new Set(marks.map((mark) => mark.label))].filter(Boolean).map((label) => marks.find((mark) => mark.label === label));
  const buttons = named.map((mark) => {
    const button = element("button", "", swatch(mark), mark.label);
    const others = named.filter((other) => other !== mark && !other.dashed).map((other) => other.label);
    Object.assign(button, { value: mark.label, ariaPressed: true });
    button.addEventListener("click", (event) => {
      if (event.detail === 2 || event.shiftKey) {
        const alone = others.every((label) => hidden.has(label));
        for (const label of others) hidden[alone ? "delete" : "add"](label);
        hidden.delete(mark.label);
      } else if (!hidden.delete(mark.label)) hidden.add(mark.label);
      showHidden();
    });
    return button;
  });
  return element("div", "legend", ...buttons);
}

function showHidden() {
  for (const button of document.querySelectorAll(".legend button")) button.ariaPressed = !hidden.has(button.value);
  refresh((chart) => chart.marks.some((mark) => mark.label));
}

document.querySelectorAll(".charts").forEach((grid, index) => {
  const figure = page.figures[index];
  for (const data of figure) charts.push(new Chart(data, grid.appendChild(element("div", data.bare ? "chart bare" : "chart"))));
  grid.before(legend(figure.flatMap((data) => data.marks)));
});
zoomForm.hidden = !charts.some((chart) => chart.timed);
zoomForm.addEventListener("change", () => {
  const [first, last] = wholeRun(), { from, to } = zoomForm.elements;
  zoomTo([from.value === "" ? first : +from.value, to.value === "" ? last : +to.value]);
});
zoomForm.addEventListener("submit", (event) => event.preventDefault());
zoomForm.addEventListener("reset", () => (hidden.clear(), showHidden(), zoomTo(null)));
addEventListener("resize", () => setTimeout(refresh, 200, (chart) => chart.equal));
work();

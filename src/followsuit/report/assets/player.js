// Gives a figure's play button and slider their work. `draw` paints one instant.
function playable(figure, time, draw) {
  const [button, slider, clock] = ["button", "input", "output"].map((s) => figure.querySelector(s));
  const end = time.at(-1), speed = end / Math.min(Math.max(end, 5), 30); // real time, unless that takes under 5 s or over 30 s
  let now = 0, request = null;

  function show() {
    draw(now);
    slider.value = now;
    clock.textContent = `t = ${now.toFixed(Math.max(0, 3 - Math.floor(Math.log10(end))))} s`;
  }

  function pause() {
    cancelAnimationFrame(request);
    [request, button.textContent] = [null, "Play"];
  }

  function play() {
    const from = now < end ? now : 0, started = performance.now();
    button.textContent = "Pause";
    (function step() {
      now = Math.min(end, from + (speed * (performance.now() - started)) / 1000);
      show();
      if (now < end) request = requestAnimationFrame(step);
      else pause();
    })();
  }

  Object.assign(slider, { max: end, step: end / 1000 });
  slider.addEventListener("input", () => (pause(), (now = Math.min(+slider.value, end)), show()));
  button.addEventListener("click", () => (request === null ? play() : pause()));
  addEventListener("resize", show);
  show();
}

// Plays the scene that animation.py puts in each figure.player.
for (const figure of document.querySelectorAll("figure.player")) {
  const { time, tracks, axes, grid, low, span, equal, centres } = JSON.parse(figure.querySelector("script").textContent);
  const canvas = figure.querySelector("canvas"), pen = canvas.getContext("2d");

  function stroke(points, colour, width, alpha = 1) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha, lineCap: "round", lineJoin: "round" });
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.stroke();
    pen.globalAlpha = 1;
  }

  function dot([x, y], radius, fill, rim = fill) {
    Object.assign(pen, { fillStyle: fill, strokeStyle: rim, lineWidth: 1.5 });
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }

  function write(text, x, y, align = "center", colour = "#5b6675") {
    Object.assign(pen, { fillStyle: colour, textAlign: align, textBaseline: "middle", font: "12px system-ui, sans-serif" });
    pen.fillText(text, x, y);
  }

  // About `most` round values between the two ends.
  function ticks(from, to, most) {
    const least = (to - from) / most, decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * [1, 2, 5, 10].find((m) => m * decade >= least), first = Math.ceil(from / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, k) => +((first + k) * step).toPrecision(12));
  }

  playable(figure, time, (now) => {
    const width = canvas.clientWidth, ratio = devicePixelRatio, [left, right, top, foot] = axes ? [axes[1] ? 48 : 4, 4, 22, 38] : [4, 4, 8, 8];
    const across = width - left - right, pad = 18, tallest = Math.min(360, across);
    const fitting = [(across - 2 * pad) / span[0], (tallest - 2 * pad) / span[1]];
    const scale = equal ? [0, 0].fill(Math.min(...fitting)) : fitting, down = Math.max(60, scale[1] * span[1] + 2 * pad);
    canvas.style.height = `${top + down + foot}px`;
    [canvas.width, canvas.height] = [width * ratio, (top + down + foot) * ratio];
    pen.scale(ratio, ratio);

    const after = Math.max(1, time.findIndex((t) => t >= now - 1e-9 * now)), before = after - 1;
    const share = (now - time[before]) / (time[after] - time[before] || 1);
    const between = (rows) => rows[before].map((v, k) => v + share * (rows[after][k] - v));
    const centre = between(centres), middle = centre.map((c, k) => c + low[k] + span[k] / 2);
    const pixel = (value, k) => (k ? top + down / 2 - (value - middle[1]) * scale[1] : left + across / 2 + (value - middle[0]) * scale[0]);
    const place = (row, from) => row.flatMap((_, j) => (j % 2 ? [] : [[0, 1].map((k) => pixel(from[k] + low[k] + (row[j + k] * span[k]) / grid, k))]));
    axes?.forEach((name, k) => {
      const half = [across, down][k] / 2 / scale[k];
      for (const tick of name ? ticks(middle[k] - half, middle[k] + half, [across / 70, down / 45][k]) : []) {
        const at = pixel(tick, k), text = Math.abs(tick) < 1e6 ? tick : tick.toExponential();
        stroke(k ? [[left, at], [left + across, at]] : [[at, top], [at, top + down]], "#e3e7ed", 1);
        k ? write(text, left - 5, at, "right") : write(text, at, top + down + 10);
      }
      k ? write(name, 0, 8, "left") : write(name, left + across / 2, top + down + 28);
    });
    pen.beginPath();
    pen.rect(left, top, across, down);
    pen.clip();
    for (const { points, colour, ghost, label } of tracks) {
      const chain = place(between(points), centre), first = Math.max(0, after - 25);
      const trail = points.slice(first, after).map((row, k) => place(row, centres[first + k]).at(-1));
      if (!ghost) stroke([...trail, chain.at(-1)], colour, 1.5, 0.35);
      if (!axes) {
        stroke(chain, colour, ghost ? 10 : 5);
        if (!ghost) for (const joint of chain) dot(joint, 3.5, "#fff", colour);
      } else if (ghost) dot(chain[0], tracks.at(-1).label ? 12 : 6, "transparent", colour);
      else dot(chain[0], 3, colour);
    }
    for (const { points, colour, label } of tracks.filter((track) => track.label)) {
      const [at] = place(between(points), centre);
      const half = 3.5 * (label.length - 1);
      stroke([[at[0] - half, at[1]], [at[0] + half + 0.01, at[1]]], colour, 17);
      write(label, at[0], at[1] + 1, "center", "#fff");
    }
  });
}

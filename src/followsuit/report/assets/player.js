// Plays the scene that animation.py puts in each figure.player.
for (const figure of document.querySelectorAll("figure.player")) {
  const scene = JSON.parse(figure.querySelector("script").textContent);
  const [canvas, button, slider, clock] = ["canvas", "button", "input", "output"].map((s) => figure.querySelector(s));
  const { time, tracks, axes, grid, low, span } = scene;
  const pen = canvas.getContext("2d"), last = time.length - 1, end = time[last];
  const speed = end / Math.min(Math.max(end, 5), 30); // real time, unless that takes under 5 s or over 30 s
  let now = 0, request = null;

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
    Object.assign(pen, { fillStyle: colour, textAlign: align, font: "12px system-ui, sans-serif" });
    pen.fillText(text, x, y);
  }

  function draw() {
    const width = canvas.clientWidth, ratio = devicePixelRatio, [left, margin] = axes ? [70, 30] : [20, 24];
    const scale = Math.min((width - 2 * left) / span[0], 380 / span[1]);
    const [across, down] = axes ? [width - left - margin, 320] : [scale * span[0], scale * span[1]];
    const x0 = axes ? left : (width - across) / 2, y0 = margin + down;
    canvas.style.height = `${y0 + margin}px`;
    [canvas.width, canvas.height] = [width * ratio, (y0 + margin) * ratio];
    pen.scale(ratio, ratio);
    if (axes) {
      stroke([[x0 - 10, margin], [x0 - 10, y0 + 10], [x0 + across, y0 + 10]], "#aab2be", 1);
      for (const share of [0, 0.5, 1]) {
        const tick = (k) => (share === 0.5 ? axes[k] : +(low[k] + share * span[k]).toPrecision(3));
        write(tick(0), x0 + share * across, y0 + 26);
        write(tick(1), x0 - 16, y0 - share * down + 4, "right");
      }
    }
    const after = Math.max(1, time.findIndex((t) => t >= now)), before = after - 1;
    const share = (now - time[before]) / (time[after] - time[before] || 1);
    const place = (row) => row.flatMap((x, k) => (k % 2 ? [] : [[x0 + (x * across) / grid, y0 - (row[k + 1] * down) / grid]]));
    for (const { points, colour, ghost, label } of tracks) {
      const chain = place(points[before].map((v, k) => v + share * (points[after][k] - v)));
      const [x, y] = chain[0], trail = points.slice(Math.max(0, after - 25), after).map((row) => place(row).at(-1));
      if (!ghost) stroke([...trail, chain.at(-1)], colour, 1.5, 0.35);
      if (axes) {
        dot(chain[0], ghost ? 8 : 4, ghost ? "transparent" : colour, colour);
      } else {
        stroke(chain, colour, ghost ? 10 : 5);
        if (!ghost) for (const joint of chain) dot(joint, 3.5, "#fff", colour);
      }
      if (label) write(label, x - 13, y - 8, "center", colour);
    }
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
      draw();
      if (now < end) request = requestAnimationFrame(step);
      else pause();
    })();
  }

  Object.assign(slider, { max: end, step: end / 1000 });
  slider.addEventListener("input", () => (pause(), (now = Math.min(+slider.value, end)), draw()));
  button.addEventListener("click", () => (request === null ? play() : pause()));
  addEventListener("resize", draw);
  draw();
}

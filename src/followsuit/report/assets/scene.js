// Draws the arms, the object and the floor that carrying.py puts in each figure.scene. The view turns.
for (const figure of document.querySelectorAll("figure.scene")) {
  const { time, arms, box, path, floor } = JSON.parse(figure.querySelector("script").textContent);
  const canvas = figure.querySelector("canvas"), pen = canvas.getContext("2d");
  const triples = (row) => row.flatMap((_, j) => (j % 3 ? [] : [row.slice(j, j + 3)]));
  const mix = (a, b, share) => a.map((v, k) => v + share * (b[k] - v));
  const every = [...arms.flatMap((arm) => arm.points), ...box].flatMap(triples);
  const [low, high] = [Math.min, Math.max].map((pick) => [0, 1, 2].map((k) => every.reduce((m, p) => pick(m, p[k]), every[0][k])));
  low[2] = floor ?? low[2];
  const centre = mix(low, high, 0.5), flat = high[1] - low[1] < 0.2 * (high[2] - low[2]);
  const reach = 1.2 * every.reduce((m, p) => Math.max(m, Math.hypot(p[0] - centre[0], p[1] - centre[1])), 1);
  const outline = [...arms.map((arm) => arm.points), box].flatMap((rows) => rows.filter((_, k) => k % 8 === 0)).flatMap(triples);
  const rim = floor === null ? [] : Array.from({ length: 90 }, (_, k) => [centre[0] + reach * Math.cos((k * Math.PI) / 45), centre[1] + reach * Math.sin((k * Math.PI) / 45), floor]);
  const FACES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]];
  let turn = flat ? 0 : -0.3, tilt = flat ? 0.15 : 0.42, shown = 0;

  function trace(points, look, closed) {
    Object.assign(pen, { lineCap: "round", lineJoin: "round", ...look });
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    if (closed) pen.closePath();
    if (look.fillStyle) pen.fill();
    if (look.strokeStyle) pen.stroke();
  }

  function draw(now) {
    shown = now;
    const width = canvas.clientWidth, height = Math.min(460, 0.7 * width), ratio = devicePixelRatio;
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [width * ratio, height * ratio];
    pen.scale(ratio, ratio);
    // Across, up, and towards the viewer.
    function turned(point) {
      const [x, y, z] = point.map((v, k) => v - centre[k]), away = y * Math.cos(turn) - x * Math.sin(turn);
      return [x * Math.cos(turn) + y * Math.sin(turn), z * Math.cos(tilt) + away * Math.sin(tilt), z * Math.sin(tilt) - away * Math.cos(tilt)];
    }
    const heights = [...outline, ...rim].map((point) => turned(point)[1]), [bottom, top] = [Math.min(...heights), Math.max(...heights)];
    const scale = Math.min(width / (2.05 * reach), height / (1.04 * (top - bottom) + 3 * arms[0].radius));
    function seen(point) {
      const [across, up, near] = turned(point);
      return [width / 2 + scale * across, height / 2 - scale * (up - (top + bottom) / 2), near];
    }
    const after = Math.max(1, time.findIndex((t) => t >= now - 1e-9 * now));
    const at = (rows) => triples(mix(rows[after - 1], rows[after], (now - time[after - 1]) / (time[after] - time[after - 1] || 1)));
    const corners = at(box), chains = arms.map((arm) => at(arm.points));

    if (floor !== null) {
      const ground = ([x, y]) => seen([x, y, floor]), step = 10 ** Math.round(Math.log10(reach / 8));
      trace(rim.map(seen), { fillStyle: "#f1f3f6" }, true);
      pen.save();
      pen.clip();
      for (let d = -Math.ceil(reach / step) * step; d < reach; d += step)
        for (const ends of [[[d, -reach], [d, reach]], [[-reach, d], [reach, d]]])
          trace(ends.map(([x, y]) => ground([centre[0] + x, centre[1] + y])), { strokeStyle: "#e1e5eb", lineWidth: 1 });
      for (const face of FACES) trace(face.map((k) => ground(corners[k])), { fillStyle: "#d5dae2" }, true);
      chains.forEach((chain, k) => trace(chain.map(ground), { strokeStyle: "#d5dae2", lineWidth: 1.4 * scale * arms[k].radius }));
      pen.restore();
    }

    // What is behind the object is drawn before it. A link is in front if it is outside a face that is seen.
    const middle = mix(corners[0], corners[7], 0.5), depth = (point) => seen(point)[2];
    const faces = FACES.map((face) => ({ points: face.map((k) => corners[k]), out: mix(corners[face[0]], corners[face[2]], 0.5).map((v, k) => v - middle[k]) }))
      .filter(({ out }) => depth(out.map((v, k) => v + middle[k])) > depth(middle));
    const inFront = (point) => faces.some(({ points, out }) => out.reduce((sum, v, k) => sum + v * (point[k] - points[0][k]), 0) > 0);
    const links = chains.flatMap((chain, arm) => chain.slice(1).map((end, k) => {
      const half = mix(chain[k], end, 0.5), thickness = scale * arms[arm].radius * (1.9 - (1.2 * k) / (chain.length - 2));
      return { ends: [seen(chain[k]), seen(end)], depth: depth(half), front: inFront(half), thickness, colour: arms[arm].colour };
    })).sort((a, b) => a.depth - b.depth);
    function drawLinks(front) {
      for (const { ends, thickness, colour } of links.filter((link) => link.front === front)) {
        trace(ends, { strokeStyle: "#2b3442", lineWidth: thickness + 2 });
        trace(ends, { strokeStyle: colour, lineWidth: thickness });
        trace(ends.map(([x, y]) => [x - thickness / 6, y - thickness / 6]), { strokeStyle: "#ffffff48", lineWidth: thickness / 3 });
      }
    }
    drawLinks(false);
    for (const { points, out } of faces) {
      const light = 70 + (14 * (out[2] + 0.4 * out[0])) / Math.hypot(...out);
      trace(points.map(seen), { fillStyle: `hsl(38 55% ${light}%)`, strokeStyle: "#7a6238", lineWidth: 1 }, true);
    }
    trace(path.map(seen), { strokeStyle: "#2b344290", lineWidth: 1 });
    trace([seen(middle), seen(middle).map((v) => v + 0.01)], { strokeStyle: "#2b3442", lineWidth: 6 });
    drawLinks(true);
  }

  function rotate(across, down) {
    [turn, tilt] = [turn - across, Math.max(0, Math.min(Math.PI / 2, tilt + down))];
    draw(shown);
  }

  Object.assign(canvas.style, { cursor: "grab", touchAction: "pan-y" });
  canvas.tabIndex = 0;
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => event.buttons && rotate(event.movementX / 150, event.movementY / 150));
  canvas.addEventListener("keydown", (event) => {
    const way = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
    if (way) (event.preventDefault(), rotate(...way));
  });
  playable(figure, time, draw);
}

// Draws what report/expression/sketches.py packs. A figure's inch is 100 pixels. All text is drawn as text.
const INCH = 100, POINT = INCH / 72, INK = "#1c2329", SMALL = 10.5, KEY_HEIGHT = 15;
// The corners of each marker but the circle, for a radius of 1.
const SHAPES = {
  s: [[-1, -1], [1, -1], [1, 1], [-1, 1]],
  "^": [[0, -1.2], [1.1, 0.9], [-1.1, 0.9]],
  v: [[0, 1.2], [1.1, -0.9], [-1.1, -0.9]],
  D: [[0, -1.3], [1.3, 0], [0, 1.3], [-1.3, 0]],
  _: [[-1.6, -0.25], [1.6, -0.25], [1.6, 0.25], [-1.6, 0.25]],
};

class Sheet {
  constructor(figure, width, height) {
    const frame = add(figure, "div", { className: "frame" }), sharpness = Math.max(devicePixelRatio, 2);
    figure.prepend(frame);
    frame.style.maxWidth = `${width}px`;
    const canvas = add(frame, "canvas", { width: width * sharpness, height: height * sharpness, role: "img", ariaLabel: figure.ariaLabel });
    const tip = add(frame, "div", { className: "tip", hidden: true });
    this.pen = canvas.getContext("2d");
    this.pen.scale(sharpness, sharpness);
    this.pen.fillStyle = "#fff";
    this.pen.fillRect(0, 0, width, height);
    this.named = [];
    canvas.onpointerleave = () => { tip.hidden = true; };
    canvas.onpointermove = ({ offsetX, offsetY }) => {
      const scale = width / canvas.clientWidth, apart = ({ x, y }) => Math.hypot(x - offsetX * scale, y - offsetY * scale);
      const [near] = this.named.filter((dot) => apart(dot) < PLOT.reach).sort((one, other) => apart(one) - apart(other));
      Object.assign(tip, { hidden: !near, textContent: near?.name });
      Object.assign(tip.style, { left: `${offsetX}px`, top: `${offsetY}px` });
    };
  }

  widest(texts, size = 12) {
    this.pen.font = `${size}px system-ui, sans-serif`;
    return Math.max(0, ...texts.map((text) => this.pen.measureText(text).width));
  }

  write(text, x, y, { align = "center", size = 12, colour = INK, turned = false, bold = false } = {}) {
    const { pen } = this;
    pen.save();
    pen.translate(x, y);
    if (turned) pen.rotate(-Math.PI / 2);
    const font = `${bold ? "bold " : ""}${size}px system-ui, sans-serif`;
    Object.assign(pen, { font, fillStyle: colour, textAlign: align, textBaseline: "middle" }).fillText(text, 0, 0);
    pen.restore();
  }

  line(corners, colour = INK, width = 1) {
    const pen = Object.assign(this.pen, { strokeStyle: colour, lineWidth: width });
    pen.beginPath();
    for (const [x, y] of corners) pen.lineTo(x, y);
    pen.stroke();
  }

  dot(x, y, radius, { colour, marker, hollow }) {
    const pen = Object.assign(this.pen, { fillStyle: colour, strokeStyle: colour, lineWidth: 1 });
    pen.beginPath();
    if (marker in SHAPES) for (const [right, down] of SHAPES[marker]) pen.lineTo(x + right * radius, y + down * radius);
    else pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.closePath();
    if (hollow) pen.stroke(); else pen.fill();
  }

  // Rectangles side by side. Each reaches under the next, so that no seam shows.
  band(colours, left, top, width, height) {
    colours.forEach((colour, index) => {
      const start = width * index / colours.length;
      this.pen.fillStyle = colour;
      this.pen.fillRect(left + start, top, Math.min(width / colours.length + 1, width - start), height);
    });
  }

  // A legend in columns of at most `rows` keys: its size, and a function that draws it.
  legend(keys, rows, size = SMALL) {
    const columns = [];
    for (let first = 0; first < keys.length; first += rows) columns.push(keys.slice(first, first + rows));
    const widths = columns.map((column) => 30 + this.widest(column.map(({ text }) => text), size));
    const draw = (left, top) => columns.forEach((column, index) => {
      column.forEach((key, row) => {
        const y = top + (row + 0.5) * KEY_HEIGHT;
        if (key.colour) this.dot(left + 6, y, 4, key);
        this.write(key.text, left + (key.colour ? 16 : 2), y, { align: "left", size, bold: !key.colour });
      });
      left += widths[index];
    });
    return { width: widths.reduce((sum, each) => sum + each, 0), height: Math.min(rows, keys.length) * KEY_HEIGHT, draw };
  }
}

// Each tick as its fraction of the axis, its text and its colour.
function ticksOf(axis, most) {
  const [low, high] = axis.limits;
  let found = axis.ticks.length ? axis.ticks : ticks(axis, axis.limits);
  if (!axis.ticks.length && found.length > most) found = found.filter((_, index) => index % 2 === 0);
  return found.map(([value, text, colour]) => [(value - low) / (high - low), text, colour]);
}

async function drawChart(sheet, chart, places, { left, top, right, bottom }, hasLabels) {
  const { pen } = sheet, xTicks = ticksOf(chart.x, (right - left) / 40), yTicks = ticksOf(chart.y, (bottom - top) / 30);
  const across = (fraction) => left + fraction * (right - left), up = (fraction) => bottom - fraction * (bottom - top);
  for (const [fraction, text] of xTicks) {
    sheet.line([[across(fraction), bottom], [across(fraction), bottom + 4]]);
    sheet.write(text, across(fraction), bottom + 13);
  }
  for (const [fraction, text, colour] of yTicks) {
    if (colour) sheet.line([[left, up(fraction)], [right, up(fraction)]], "#eeeeee");
    sheet.line([[left - 4, up(fraction)], [left, up(fraction)]]);
    if (hasLabels) sheet.write(text, left - 7, up(fraction), { align: "right", colour, size: colour ? 11 : 12 });
  }
  sheet.write(chart.x.title, across(0.5), bottom + 31);
  sheet.write(chart.y.title, left - 19 - sheet.widest(yTicks.map(([, text]) => text)), up(0.5), { turned: true });
  sheet.write(chart.title, across(0.5), top - 10, { size: 11 });
  const named = [];
  for (const marks of chart.marks) {
    const xs = await unpack(marks.x, Uint16Array), ys = await unpack(marks.y, Uint16Array);
    const points = Array.from(xs, (x, index) => [across(x / places), up(ys[index] / places)]);
    if (marks.kind === "line") sheet.line(points, marks.colour, marks.size * POINT);
    Object.assign(pen, { globalAlpha: marks.opacity, fillStyle: marks.colour });
    for (const [x, y] of points) {
      const width = (right - left) / points.length;
      if (marks.kind === "bars") pen.fillRect(x - width / 2, y, width + 0.5, bottom - y);
      if (marks.kind === "dots") sheet.dot(x, y, marks.size * POINT / 2, marks);
    }
    pen.globalAlpha = 1;
    named.push(...marks.names.map((name, index) => ({ name, x: points[index][0], y: points[index][1] })));
  }
  if (chart.is_named) for (const { name, x, y } of named) sheet.write(name, x, y - 11, { size: 10 });
  sheet.named.push(...named);
  sheet.line([[left, top], [left, bottom], [right, bottom]]);
}

async function drawCharts(figure, { charts, shareY, places }) {
  const [width, height] = charts[0].size.map((inches) => inches * INCH), columns = Math.min(charts.length, 3);
  const [{ keys, keys_title: title }] = charts, above = keys.length && !title ? 20 : 0;
  const sheet = new Sheet(figure, columns * width, Math.ceil(charts.length / columns) * height + above);
  const margins = charts.map(({ y }) => sheet.widest(ticksOf(y).map(([, text]) => text)) + (y.title ? 30 : 10));
  const legend = title ? sheet.legend([{ text: title }, ...keys], 21) : sheet.legend(keys, 1, 12);
  const shared = shareY ? margins[0] - 10 : 0, step = width - (shared + (title ? legend.width : 0)) / columns;
  for (const [index, chart] of charts.entries()) {
    const left = shared + (index % columns) * step, top = above + Math.floor(index / columns) * height;
    const box = { left: left + (shareY ? 10 : margins[index]), right: left + step - 14, top: top + (chart.title ? 22 : 6), bottom: top + height - 42 };
    await drawChart(sheet, chart, places, box, !shareY || index === 0);
  }
  if (title) legend.draw(step - 4, height - 42 - legend.height); else legend.draw(margins[0], 2);
}

// The colour of each shade, after that of a missing value.
function shadesOf(stops, shades) {
  return ["#ffffff", ...Array.from({ length: shades + 1 }, (_, shade) => {
    const place = shade / shades * (stops.length - 1), under = Math.min(Math.floor(place), stops.length - 2);
    const channel = (start) => {
      const [low, high] = [under, under + 1].map((stop) => parseInt(stops[stop].slice(start, start + 2), 16));
      return Math.round(low + (high - low) * (place - under));
    };
    return `rgb(${[1, 3, 5].map(channel)})`;
  })];
}

// With trees, they stand to the left and above, and the names of rows to the right. Without, cells are square.
async function drawGrid(figure, { grid, shades }) {
  const [width, height] = grid.size.map((inches) => inches * INCH), [rows, columns] = grid.shape;
  const sheet = new Sheet(figure, width, height + 40), hasTrees = grid.column_tree.length > 0, stripHeight = 17;
  const names = 10 + sheet.widest([...grid.rows, ...grid.strips.map(([name]) => name)], SMALL);
  const left = hasTrees ? 64 : names, top = hasTrees ? 56 + stripHeight * grid.strips.length : 4;
  const legend = sheet.legend(grid.keys, Math.floor((height - 56) / KEY_HEIGHT));
  let deep = height - top - (grid.footer ? 30 : 20) - sheet.widest(grid.columns, SMALL);
  let wide = width - left - (hasTrees ? names + legend.width + 8 : 4);
  if (!hasTrees) wide = deep = Math.min(wide, deep);
  const colours = shadesOf(grid.scale, shades), values = await unpack(grid.values, Uint8Array);
  for (let row = 0; row < rows; row++) {
    const cells = Array.from(values.subarray(row * columns, (row + 1) * columns), (shade) => colours[shade]);
    sheet.band(cells, left, top + deep * row / rows, wide, deep / rows + (row < rows - 1));
  }
  const label = (text, y) =>
    sheet.write(text, hasTrees ? left + wide + 5 : left - 5, y, { align: hasTrees ? "left" : "right", size: SMALL });
  grid.rows.forEach((name, row) => label(name, top + deep * (row + 0.5) / rows));
  grid.columns.forEach((name, column) =>
    sheet.write(name, left + wide * (column + 0.5) / columns, top + deep + 5, { align: "right", size: SMALL, turned: true }));
  sheet.write(grid.footer, left + wide / 2, top + deep + 13);
  grid.strips.forEach(([name, cells], index) => {
    sheet.band(cells, left, 52 + index * stripHeight, wide, stripHeight - 1);
    label(name, 52 + (index + 0.5) * stripHeight);
  });
  for (const fork of grid.row_tree) sheet.line(fork.map(([at, far]) => [left - 4 - 56 * far, top + deep * at]), "#444", 0.8);
  for (const fork of grid.column_tree) sheet.line(fork.map(([at, far]) => [left + wide * at, 48 - 46 * far]), "#444", 0.8);
  legend.draw(left + wide + names + 8, 52);

  const middle = left + wide / 2, length = 220;
  sheet.band(colours.slice(1), middle - length / 2, height - 6, length, 9);
  for (const [fraction, text] of ticksOf({ limits: grid.limits, ticks: [] }, 6)) {
    const x = middle + (fraction - 0.5) * length;
    sheet.line([[x, height + 3], [x, height + 6]]);
    sheet.write(text, x, height + 14, { size: 11 });
  }
  sheet.write(grid.measure, middle, height + 30);
}

document.querySelectorAll(".sketch").forEach(async (figure) => {
  const packed = JSON.parse(figure.querySelector("script").textContent);
  await (packed.grid ? drawGrid : drawCharts)(figure, packed);
  figure.classList.add("drawn");
});

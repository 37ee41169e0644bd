// A scatter plot on a canvas, which stays quick with 100,000 points. All text is drawn or set as text, never as markup.
const PLOT = { width: 480, height: 350, left: 58, right: 14, top: 12, bottom: 46, reach: 9 };

async function inflate(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

async function unpack(text, Type) {
  const planes = new Uint8Array(await inflate(text)), bytes = new Uint8Array(planes.length);
  const size = Type.BYTES_PER_ELEMENT, count = planes.length / size;
  for (let plane = 0; plane < size; plane++) {
    for (let index = 0; index < count; index++) bytes[index * size + plane] = planes[plane * count + index];
  }
  return new Type(bytes.buffer);
}

function shorten(text, most) {
  return text.length <= most ? text : `${text.slice(0, most - 1)}…`;
}

function rounded(value, digits = 3) {
  if (Number.isNaN(value)) return "";
  return value !== 0 && Math.abs(value) < 1e-3 ? value.toExponential(1) : String(Number(value.toPrecision(digits)));
}

// An axis has a title, values, and either levels, or `log` if its values are logs to base 10.
function extent({ values, levels, log }) {
  if (levels) return [-0.6, levels.length - 0.4];
  let low = Infinity, high = -Infinity;
  for (const value of values) if (Number.isFinite(value)) { low = Math.min(low, value); high = Math.max(high, value); }
  if (low > high) return [0, 1];
  const margin = Math.max(0.05 * (high - low), log ? 0.05 : 0) || 1;
  return [low - margin, high + margin];
}

function evenSteps(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = power * [1, 2, 5, 10].find((each) => (high - low) / (power * each) <= 7), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function ticks({ levels, log }, [low, high]) {
  if (levels) {
    const step = Math.ceil(levels.length / 36);
    return levels.map((level, index) => [index, shorten(level, 16)]).filter(([index]) => index % step === 0);
  }
  if (!log) return evenSteps(low, high).map((value) => [value, String(Number(value.toPrecision(10)))]);
  let values = [];
  for (let power = Math.floor(low); power <= high; power++) {
    for (const digit of high - low > 3 ? [1] : [1, 2, 5]) values.push(digit * 10 ** power);
  }
  if (high - low < 1) values = evenSteps(10 ** low, 10 ** high);
  const brief = (value) => (high - low > 3 && (value >= 1e4 || value < 0.01) ? value.toExponential(0).replace("+", "") : rounded(value));
  return values.map((value) => [Math.log10(value), brief(value)]).filter(([place]) => place >= low && place <= high);
}

class Scatter {
  constructor(parent, name, pick) {
    this.box = add(parent, "div", { className: `plot ${name}` });
    this.title = add(this.box, "div", { className: "controls" });
    const frame = add(this.box, "div", { className: "frame" });
    this.canvas = add(frame, "canvas", { role: "img", ariaLabel: `${name} plot` });
    this.ring = add(frame, "div", { className: "ring", hidden: true });
    this.tip = add(frame, "div", { className: "tip", hidden: true });
    this.legend = add(this.box, "div", { className: "legend" });
    this.canvas.onpointermove = (event) => this.hover(this.nearest(event));
    this.canvas.onpointerleave = () => this.hover(-1);
    this.canvas.onclick = (event) => {
      const point = this.nearest(event);
      this.hover(point);
      if (pick && point >= 0) pick(point);
    };
    this.xs = this.ys = [];
  }

  // `groups` gives each point's index into `styles`. Later styles are drawn on top, and those with a label are keys.
  draw({ x, y, groups, styles, radius, describe, named = [] }) {
    const { width, height, left, right, top } = PLOT, sharpness = Math.max(devicePixelRatio, 2);
    Object.assign(this.canvas, { width: width * sharpness, height: height * sharpness });
    const pen = this.canvas.getContext("2d"), xRange = extent(x), yRange = extent(y), xTicks = ticks(x, xRange);
    pen.scale(sharpness, sharpness);
    pen.font = "12px system-ui, sans-serif";
    const widest = Math.max(0, ...xTicks.map(([, text]) => pen.measureText(text).width));
    const isTurned = (widest + 4) * xTicks.length > width - left - right;
    const floor = height - PLOT.bottom - (isTurned ? widest - 10 : 0);
    const across = (value) => left + (value - xRange[0]) / (xRange[1] - xRange[0]) * (width - left - right);
    const up = (value) => floor - (value - yRange[0]) / (yRange[1] - yRange[0]) * (floor - top);
    const write = (text, atX, atY, align, turned) => {
      pen.save();
      pen.translate(atX, atY);
      if (turned) pen.rotate(-Math.PI / 2);
      Object.assign(pen, { fillStyle: "#1c2329", textAlign: align, textBaseline: "middle" }).fillText(text, 0, 0);
      pen.restore();
    };
    pen.fillStyle = "#e8ebee";
    for (const [value, text] of xTicks) {
      pen.fillRect(across(value) - 0.5, top, 1, floor - top);
      write(text, across(value), floor + (isTurned ? 5 : 12), isTurned ? "right" : "center", isTurned);
    }
    for (const [value, text] of ticks(y, yRange)) {
      pen.fillRect(left, up(value) - 0.5, width - left - right, 1);
      write(text, left - 4, up(value), "right");
    }
    write(shorten(x.title, 60), (left + width - right) / 2, height - 12, "center");
    write(y.title, 8, (top + floor) / 2, "center", true);

    Object.assign(this, { xs: Float32Array.from(x.values, across), ys: Float32Array.from(y.values, up), describe });
    pen.globalAlpha = radius > 3 ? 0.85 : 0.6;
    styles.forEach(({ colour }, style) => {
      pen.fillStyle = colour;
      groups.forEach((group, point) => {
        if (group !== style) return;
        pen.beginPath();
        pen.arc(this.xs[point], this.ys[point], radius, 0, 2 * Math.PI);
        pen.fill();
      });
    });
    pen.globalAlpha = 1;
    pen.font = "11px system-ui, sans-serif";
    const taken = [];
    for (const [point, text] of named) {
      const half = pen.measureText(text).width / 2 + 3, atY = this.ys[point] - 9;
      const atX = Math.min(Math.max(this.xs[point], left + half), width - half);
      if (taken.some((other) => Math.abs(other.atX - atX) < other.half + half && Math.abs(other.atY - atY) < 13)) continue;
      taken.push({ atX, atY, half });
      pen.fillStyle = "#ffffffb0";
      pen.fillRect(atX - half + 2, atY - 6, 2 * half - 4, 11);
      write(text, atX, atY, "center");
    }
    this.legend.replaceChildren();
    for (const { colour, label } of styles.filter((style) => style.label)) {
      const key = add(this.legend, "span");
      add(key, "i").style.background = colour;
      key.append(label);
    }
    this.hover(-1);
  }

  nearest({ offsetX, offsetY }) {
    const scale = PLOT.width / this.canvas.clientWidth;
    let best = -1, least = PLOT.reach ** 2;
    for (let point = 0; point < this.xs.length; point++) {
      const distance = (this.xs[point] - offsetX * scale) ** 2 + (this.ys[point] - offsetY * scale) ** 2;
      if (distance < least) { best = point; least = distance; }
    }
    return best;
  }

  place(element, point) {
    element.hidden = !Number.isFinite(this.xs[point] + this.ys[point]);
    element.style.left = `${100 * this.xs[point] / PLOT.width}%`;
    element.style.top = `${100 * this.ys[point] / PLOT.height}%`;
  }

  hover(point) {
    this.place(this.tip, point);
    if (point < 0) return;
    this.tip.textContent = this.describe(point);
    this.tip.classList.toggle("leftward", this.xs[point] > PLOT.width / 2);
  }

  mark(point) {
    this.place(this.ring, point);
  }
}

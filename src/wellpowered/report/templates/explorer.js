// Shows what report/explorer.py packs. Genes are in order of evidence, and the first `counted` have counts.
const GENES_NAMED = 10, SAMPLES_NAMED = 16, MOST_KEYS = 24, SHADES = 20, BLANK_COLOUR = "#999999";

async function readStudy(packed) {
  const study = structuredClone(packed);
  study.texts = JSON.parse(new TextDecoder().decode(await inflate(study.texts)));
  study.means = await unpack(study.means, Float32Array);
  study.counts = await unpack(study.counts, Uint16Array);
  for (const contrast of study.contrasts) {
    const { numbers } = contrast;
    for (const name in numbers) numbers[name] = await unpack(numbers[name], Float32Array);
    contrast.calls = await unpack(contrast.calls, Int8Array);
    contrast.status = await unpack(contrast.status, Uint8Array);
  }
  return study;
}

function chooser(parent, label, names, change, first = 0) {
  const select = add(add(parent, "label", { textContent: `${label} ` }), "select", { ariaLabel: label, onchange: change });
  for (const name of names) add(select, "option", { textContent: shorten(name, 90) });
  select.selectedIndex = first;
  return select;
}

function labelOf({ levels, values }, sample) {
  return levels.length ? levels[values[sample]] : rounded(values[sample] ?? NaN) || "(blank)";
}

// Each sample's group and each group's colour: by level, or in shades from the lowest number to the highest.
function colouring({ levels, values }, colours) {
  if (levels.length) {
    const styles = levels.map((level, index) => ({
      colour: colours[index] ?? `hsl(${index * 137.5} 55% ${35 + 12 * (index % 3)}%)`,
      label: levels.length <= MOST_KEYS && shorten(level, 30),
    }));
    return { groups: values, styles };
  }
  const known = values.filter((value) => value !== null), low = Math.min(...known), high = Math.max(...known);
  const styles = Array.from({ length: SHADES + 1 }, (_, shade) => ({
    colour: `hsl(${270 - 220 * shade / SHADES} 70% ${25 + 25 * shade / SHADES}%)`,
    label: shade % (SHADES / 4) === 0 && rounded(low + (high - low) * shade / SHADES),
  }));
  styles.push({ colour: BLANK_COLOUR, label: known.length < values.length && "(blank)" });
  const shadeOf = (value) => (value === null ? SHADES + 1 : Math.round(SHADES * (value - low) / (high - low || 1)));
  return { groups: values.map(shadeOf), styles };
}

class Explorer {
  constructor(box, study, contrast, picked) {
    this.study = study;
    this.picked = picked;
    if (study.texts.gene.includes(picked)) this.gene = study.texts.gene.indexOf(picked);
    const columns = study.columns.map(({ name }) => name), components = study.scores.map((_, index) => `PC${index + 1}`);
    const controls = add(box, "div", { className: "controls" }), grid = add(box, "div", { className: "plots" });
    this.choice = chooser(controls, "Contrast", study.contrasts.map(({ name }) => name), () => this.showContrast(),
      Math.max(study.contrasts.findIndex(({ name }) => name === contrast), 0));
    [this.volcano, this.ma] = ["volcano", "ma"].map((name) => new Scatter(grid, name, (gene) => this.choose(gene)));
    [this.counts, this.pca] = ["counts", "pca"].map((name) => new Scatter(grid, name));
    this.by = chooser(this.counts.title, "Counts by", columns, () => this.showCounts());
    this.chosen = add(this.counts.box, "p", { className: "chosen", ariaLive: "polite" });
    const redraw = () => { this.showSamples(); this.showCounts(); };
    const factor = Math.max(columns.indexOf(study.contrasts[0].factor), 0);
    this.colour = chooser(this.pca.title, "Colour by", columns, redraw, factor);
    this.axes = ["Across", "Up"].map((label, index) => chooser(this.pca.title, label, components, redraw, index));
    this.table = add(box, "div", { className: "table" });
    this.showSamples();
    this.showContrast();
  }

  get contrast() {
    return this.study.contrasts[this.choice.selectedIndex];
  }

  nameOf(gene) {
    return this.study.texts.gene_name?.[gene] || this.study.texts.gene[gene];
  }

  describeGene(gene) {
    const { texts } = this.study, { log2FoldChange, padj } = this.contrast.numbers;
    const id = this.nameOf(gene) === texts.gene[gene] ? "" : ` (${texts.gene[gene]})`;
    const numbers = `log2 fold change ${rounded(log2FoldChange[gene]) || "missing"}, padj ${rounded(10 ** -padj[gene], 2) || "missing"}`;
    return [this.nameOf(gene) + id, shorten(texts.description?.[gene] ?? "", 120), numbers].filter(Boolean).join("\n");
  }

  showContrast() {
    const { means, colours, columns } = this.study, { numbers, calls, alpha, factor, up, down } = this.contrast;
    const evidence = numbers.pvalue.map((value) => (Number.isNaN(value) ? -1 : value));
    const order = Array.from(means.keys()).sort((one, other) => evidence[other] - evidence[one]);
    const shared = {
      groups: calls.map((call) => (call < 0 ? 2 : call)),
      styles: [
        { colour: BLANK_COLOUR, label: "not called" },
        { colour: colours[3], label: `up, padj < ${alpha} (${up.toLocaleString("en")})` },
        { colour: colours[0], label: `down (${down.toLocaleString("en")})` },
      ],
      radius: means.length > 2000 ? 1.6 : 2.6,
      describe: (gene) => this.describeGene(gene),
    };
    const change = { title: "log2 fold change", values: numbers.log2FoldChange };
    const named = order.filter((gene) => calls[gene]).slice(0, GENES_NAMED).map((gene) => [gene, shorten(this.nameOf(gene), 20)]);
    this.volcano.draw({ ...shared, named, x: change, y: { title: "-log10 p-value", values: numbers.pvalue } });
    this.ma.draw({ ...shared, x: { title: "mean normalised count", values: means.map(Math.log10), log: true }, y: change });
    const by = new Map(this.study.crossed).get(factor) ?? factor, column = columns.findIndex(({ name }) => name === by);
    if (column >= 0) this.by.selectedIndex = column;
    this.showGenes(order);
    if (order.length) this.pick(this.gene ?? order[0]);
  }

  showGenes(order) {
    const { texts, means, total } = this.study, { numbers, status, statuses } = this.contrast;
    const column = (name, numeric, text) => ({ name, numeric, values: order.map(text) });
    const { description, ...names } = texts, isLog = (name) => name === "pvalue" || name === "padj";
    const columns = [
      ...Object.entries(names).map(([name, values]) => column(name, false, (gene) => values[gene])),
      column("baseMean", true, (gene) => rounded(means[gene], 4)),
      ...Object.entries(numbers).map(([name, values]) =>
        column(name, true, (gene) => rounded(isLog(name) ? 10 ** -values[gene] : values[gene]))),
      column("status", false, (gene) => statuses[status[gene]]),
      ...(description ? [column("description", false, (gene) => description[gene])] : []),
    ];
    this.table.replaceChildren();
    showTable(this.table, { columns, rows: order.length, total }, (row) => {
      this.choose(order[row]);
      this.counts.box.scrollIntoView({ block: "nearest" });
    });
  }

  choose(gene) {
    this.picked = this.study.texts.gene[gene];
    this.pick(gene);
  }

  pick(gene) {
    this.gene = gene;
    this.volcano.mark(gene);
    this.ma.mark(gene);
    this.showCounts();
  }

  showCounts() {
    const { samples, columns, counts, counted, steps, colours } = this.study, { gene } = this;
    if (gene === undefined) return;
    const by = columns[this.by.selectedIndex], start = gene * (samples.length + 1), hasCounts = gene < counted;
    const padded = samples.map((_, sample) =>
      (hasCounts ? 2 ** ((counts[start] + counts[start + 1 + sample]) / steps) / 2 : NaN));
    const scattered = (value, sample) => value + 0.4 * (sample * 0.618034 % 1 - 0.5);
    const x = by.levels.length
      ? { title: by.name, levels: by.levels, values: by.values.map(scattered) }
      : { title: by.name, values: by.values.map((value) => value ?? NaN) };
    this.counts.draw({
      ...colouring(columns[this.colour.selectedIndex], colours),
      x,
      y: { title: "normalised count + 0.5", values: padded.map(Math.log10), log: true },
      radius: 4,
      describe: (sample) => `${samples[sample]}\n${by.name}: ${labelOf(by, sample)}\nabout ${rounded(padded[sample] - 0.5, 2)}`,
    });
    const lacking = `\nThis page has room for the counts of the ${counted.toLocaleString("en")} clearest genes only.`;
    this.chosen.textContent = this.describeGene(gene) + (hasCounts ? "" : lacking);
  }

  showSamples() {
    const { samples, columns, scores, shares, colours } = this.study, column = columns[this.colour.selectedIndex];
    const [x, y] = this.axes.map(({ selectedIndex: index }) =>
      ({ title: `PC${index + 1} (${Math.round(100 * shares[index])}% of the variance)`, values: scores[index] }));
    this.pca.draw({
      ...colouring(column, colours),
      x,
      y,
      radius: 4.5,
      named: samples.length <= SAMPLES_NAMED ? samples.map((name, sample) => [sample, shorten(name, 16)]) : [],
      describe: (sample) => `${samples[sample]}\n${column.name}: ${labelOf(column, sample)}`,
    });
  }
}

// With cell types, the chosen contrast and gene carry over from one to the next.
function showStudy(box) {
  const packed = JSON.parse(box.querySelector("script").textContent), { groups } = packed;
  const group = groups && chooser(add(box, "div", { className: "controls" }), "Cell type", groups.map(({ name }) => name), show);
  const inner = add(box, "div");

  async function show() {
    const index = group?.selectedIndex, study = await readStudy(groups ? groups[index] : packed), last = box.explorer;
    if (index !== group?.selectedIndex) return;
    inner.replaceChildren();
    box.explorer = new Explorer(inner, study, last?.contrast.name, last?.picked);
  }
  show();
}

document.querySelectorAll(".explorer").forEach(showStudy);

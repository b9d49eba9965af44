// One interactive view of values against time, drawn by BokehJS. It is given no user's text.

const INK = "#1f2933", GREY = "#8793a0", PALE = "#e4e8ec";
const FEWEST_STEPS = 4;
const DATE_FORMATS = { minsec: "%H:%M:%S", minutes: "%H:%M", hourmin: "%H:%M", hours: "%H:%M", days: "%d %b", months: "%b %Y" };
const field = (name) => ({ field: name });

/** The stretches without a gap, as [first, last]. */
function runs(values) {
  const found = [];
  values.forEach((value, i) => {
    if (Number.isNaN(value)) return;
    if (found.length && found.at(-1)[1] === i - 1) found.at(-1)[1] = i;
    else found.push([i, i]);
  });
  return found;
}

function nearest(values, x) {
  let best = -1;
  values.forEach((value, i) => {
    if (best < 0 || Math.abs(value - x) < Math.abs(values[best] - x)) best = i;
  });
  return best;
}

class View {
  /** A trace is {label, colour, frame} with either `y`, or `low` and `high`: the names of the frame's columns. */
  constructor(figure, traces, timed) {
    Object.assign(this, { figure, traces, timed });
    // A finger on the chart must scroll the page, so phones zoom with the buttons.
    const touch = matchMedia("(pointer: coarse)").matches;
    this.plot = Bokeh.Plotting.figure({
      x_axis_type: timed ? "datetime" : "linear",
      x_range: new Bokeh.Range1d(),
      y_range: new Bokeh.Range1d(),
      tools: touch ? [] : [new Bokeh.BoxZoomTool({ dimensions: "width" })],
      toolbar_location: null,
      sizing_mode: "stretch_width",
      height: 260,
      outline_line_color: null,
      min_border_right: 16,
      context_menu: null,
    });
    this.style();
    this.marked = new Bokeh.BoxAnnotation({ fill_color: GREY, fill_alpha: 0.12, line_alpha: 0, visible: false });
    this.cursor = new Bokeh.Span({ dimension: "height", line_color: GREY, location: 0, visible: false });
    this.plot.add_layout(this.marked);
    this.plot.add_layout(this.cursor);
    for (const trace of [...traces].reverse()) this.add(trace);

    this.time = element("b");
    this.live = element("div", { className: `live${touch ? " touch" : ""}` });
    this.copy = element("canvas", { className: "copy" });
    const legend = element("div", { className: "legend" }, this.time, ...traces.map((trace) => this.key(trace)));
    figure.querySelector(".scroll").replaceWith(legend, this.live, this.copy);
    this.plot.x_range.change.connect(() => this.fit());
    this.listen();
  }

  style() {
    const { plot, timed } = this, text = { major_label_text_color: INK, major_label_text_font_size: "12px" };
    const [x, y] = [plot.below[0], plot.left[0]];
    x.setv({ ...text, axis_line_color: GREY, major_tick_line_color: GREY, major_tick_in: 0, minor_tick_line_color: null });
    y.setv({ ...text, axis_line_color: null, major_tick_line_color: null, minor_tick_line_color: null });
    x.ticker.desired_num_ticks = this.figure.clientWidth < 500 ? 4 : 9;
    const whole = () => new Bokeh.NumeralTickFormatter({ format: "0,0.[000000]" });
    const context = new Bokeh.DatetimeTickFormatter({ ...Object.fromEntries(["seconds", "minsec", "minutes", "hourmin", "hours"].map((unit) => [unit, "%d %b %Y"])), days: "%Y", months: "", years: "" });
    x.formatter = timed ? new Bokeh.DatetimeTickFormatter({ ...DATE_FORMATS, context }) : whole();
    this.yFormats = { everyday: whole(), extreme: y.formatter };
    for (const grid of plot.center) grid.grid_line_color = grid.dimension ? PALE : null;
  }

  add(trace) {
    const { plot } = this, { colour } = trace;
    const empty = () => new Bokeh.ColumnDataSource({ data: { x: [], y: [], top: [] } });
    // A value between two gaps has no line, so it gets a mark of its own.
    const [source, lone] = [(trace.source = empty()), (trace.lone = empty())];
    const [x, y] = [field("x"), field("y")];
    trace.renderers = trace.y
      ? [
          plot.line(x, y, { source, line_color: colour, line_width: trace.width ?? 1.3, line_dash: trace.dash ?? "solid", line_join: "round" }),
          plot.scatter(x, y, { source: lone, color: colour, size: 5 }),
        ]
      : [
          plot.patch(x, y, { source, fill_color: colour, fill_alpha: trace.alpha, line_color: null }),
          plot.segment(x, y, x, field("top"), { source: lone, line_color: colour, line_alpha: trace.alpha, line_width: 7 }),
        ];
  }

  key(trace) {
    const swatch = element("i", { className: trace.y ? "stroke" : "band" });
    Object.assign(swatch.style, { color: trace.colour, borderTopStyle: trace.dash ?? "solid", opacity: trace.y ? 1 : 1.5 * trace.alpha });
    trace.value = element("output");
    const button = element("button", { ariaPressed: "true", title: "Show or hide" }, swatch, `${trace.label} `, trace.value);
    button.onclick = () => {
      const visible = button.ariaPressed !== "true";
      button.ariaPressed = String(visible);
      for (const renderer of trace.renderers) renderer.visible = visible;
      this.fit();
    };
    return button;
  }

  listen() {
    const read = (event) => {
      const scale = this.view?.frame.x_scale;
      if (scale) this.read(scale.invert(event.clientX - this.live.getBoundingClientRect().left));
    };
    this.live.addEventListener("pointermove", read);
    this.live.addEventListener("pointerdown", read);
    this.live.addEventListener("dblclick", () => this.range(...this.ends));
    // Shares of the present width, by which the two ends move.
    const moves = { earlier: [-0.5, -0.5], later: [0.5, 0.5], in: [0.25, -0.25], out: [-0.5, 0.5], all: [-Infinity, Infinity] };
    for (const [name, [left, right]] of Object.entries(moves)) {
      this.figure.querySelector(`[data-do=${name}]`).onclick = () => {
        const { start, end } = this.plot.x_range;
        this.range(start + left * (end - start), end + right * (end - start));
      };
    }
  }

  /** `frames` holds one series' rows, by the names that the traces use. */
  show(frames, decimals) {
    Object.assign(this, { frames, decimals });
    const filled = Object.values(frames).filter(({ x }) => x.length);
    this.figure.hidden = !filled.length;
    if (!filled.length) return;
    for (const trace of this.traces) {
      const rows = frames[trace.frame], y = rows[trace.y ?? trace.low], top = rows[trace.high] ?? y;
      const stretches = runs(y), lone = stretches.filter(([first, last]) => first === last).map(([i]) => i);
      const at = (values, places) => Float64Array.from(places, (i) => values[i] ?? NaN);
      trace.lone.data = { x: at(rows.x, lone), y: at(y, lone), top: at(top, lone) };
      // Around each stretch of a band: along its lower edge, back along its upper, and then a gap.
      const around = (lower, upper) => Float64Array.from(stretches.flatMap(([first, last]) =>
        [...lower.subarray(first, last + 1), ...upper.slice(first, last + 1).reverse(), NaN]));
      trace.source.data = trace.y ? { x: rows.x, y } : { x: around(rows.x, rows.x), y: around(y, top) };
    }
    const first = Math.min(...filled.map(({ x }) => x[0])), last = Math.max(...filled.map(({ x }) => x.at(-1)));
    const gaps = filled.flatMap(({ x }) => (x.length > 1 ? [x[1] - x[0], x.at(-1) - x.at(-2)] : [])).filter((gap) => gap > 0);
    this.step = gaps.length ? Math.min(...gaps) : this.timed ? 86400000 : 1;
    this.ends = [first - this.step / 2, last + this.step / 2];
    this.marked.visible = false;
    this.range(...this.ends);
    this.shown ??= Bokeh.Plotting.show(this.plot, this.live).then((view) => (this.view = view));
  }

  /** Keeps the width where it can, and stays within the rows. */
  range(start, end) {
    const [first, last] = this.ends;
    const width = Math.min(Math.max(end - start, FEWEST_STEPS * this.step), last - first);
    start = Math.max(first, Math.min(start, last - width));
    this.plot.x_range.setv({ start, end: start + width });
    this.fit();
  }

  /** The y axis follows what is in view. */
  fit() {
    const { start, end } = this.plot.x_range;
    let low = Infinity, high = -Infinity;
    for (const trace of this.traces.filter(({ renderers }) => renderers[0].visible)) {
      const { x, y } = trace.source.data;
      for (let i = 0; i < x.length; i++) {
        if (x[i] < start || x[i] > end) continue;
        if (y[i] < low) low = y[i];
        if (y[i] > high) high = y[i];
      }
    }
    Object.assign(this.figure.dataset, { start, end });
    if (low > high) return;
    const margin = 0.05 * (high - low || Math.abs(high) || 1), size = Math.max(high, -low);
    this.plot.left[0].formatter = this.yFormats[margin > 1e-5 && size < 1e12 ? "everyday" : "extreme"];
    this.plot.y_range.setv({ start: low - margin, end: high + margin });
  }

  /** Shows the values nearest to `x` in the legend. */
  read(x) {
    const [rows, i] = Object.values(this.frames)
      .filter((own) => own.x.length)
      .map((own) => [own, nearest(own.x, x)])
      .sort(([a, i], [b, j]) => Math.abs(a.x[i] - x) - Math.abs(b.x[j] - x))[0] ?? [];
    if (!rows) return;
    const lead = rows.lead?.[i], ahead = lead ? `, ${lead} step${lead > 1 ? "s" : ""} ahead` : "";
    this.time.textContent = (this.timed ? "" : "Row ") + timeText(rows, i) + ahead;
    for (const trace of this.traces) {
      const columns = this.frames[trace.frame] !== rows ? [] : trace.y ? [trace.y] : [trace.low, trace.high];
      trace.value.textContent = columns.map((name) => numberText(rows[name][i], this.decimals)).join(" to ");
    }
    this.cursor.setv({ location: rows.x[i], visible: true });
  }

  /** A canvas does not follow the paper's width, so a copy of it is printed. */
  copyForPrint() {
    if (!this.view || this.figure.hidden) return;
    const { canvas } = this.view.export("png");
    Object.assign(this.copy, { width: canvas.width, height: canvas.height }).getContext("2d").drawImage(canvas, 0, 0);
  }
}

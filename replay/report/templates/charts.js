// A click on a line's name shows it alone in every chart that has it. Another brings the rest back.
for (const button of document.querySelectorAll(".ends button")) {
  button.addEventListener("click", () => {
    const alone = button.ariaPressed === "true" ? null : button.dataset.line;
    for (const plot of document.querySelectorAll(".plot")) {
      const parts = [...plot.querySelectorAll("[data-line]")];
      const here = parts.some((part) => part.dataset.line === alone);
      for (const part of parts) {
        part.classList.toggle("aside", here && part.dataset.line !== alone);
        if (part.matches("button")) part.ariaPressed = part.dataset.line === alone;
      }
    }
  });
}

// Pointing at a chart, tapping it or pressing the arrow keys gives the values at the nearest point.
for (const plot of document.querySelectorAll(".plot")) {
  const frame = plot.querySelector(".frame");
  const readings = JSON.parse(plot.dataset.readings);
  const lines = [...plot.querySelectorAll("path:is(.curve, .dots)")].reverse();
  const points = lines.flatMap((line, place) =>
    [...line.getAttribute("d").matchAll(/(-?[\d.]+),(-?[\d.]+)/g)].map(([, x, y], at) => {
      const [name, value, bounds] = readings[place][at].split("|");
      return { line, x: +x, y: +y, name, value, bounds };
    }),
  );
  const make = (tag, className, ...children) => {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  };
  const cursor = make("div", "cursor");
  const readout = Object.assign(make("div", "readout"), { role: "status" });
  const shown = () => points.filter((point) => !point.line.matches(".aside"));
  let current = null;

  const read = (point) => {
    current = point;
    const here = shown().filter((each) => each.name === point.name);
    const rows = here.sort((one, other) => one.y - other.y).map(({ line, value, bounds }) => {
      const swatch = make("i", "swatch own");
      swatch.style.cssText = line.style.cssText;
      const name = make("bdi", "", line.dataset.line);
      return make("div", "named", swatch, name, make("b", "", value), make("small", "", bounds));
    });
    readout.replaceChildren(make("b", "", `${plot.dataset.x} ${point.name}`), ...rows);
    const left = (frame.getBoundingClientRect().width * point.x) / 100;
    cursor.style.left = `${left}px`;
    plot.append(cursor, readout);
    // Beside the cursor where there is room, and otherwise under the chart.
    readout.style.cssText = "right: 0; top: 100%";
    const width = readout.offsetWidth + 12;
    if (left + width < plot.clientWidth) readout.style.cssText = `left: ${left + 10}px`;
    else if (left > width) readout.style.cssText = `left: ${left - width}px`;
  };
  const point = (event) => {
    const box = frame.getBoundingClientRect();
    const x = (100 * (event.clientX - box.left)) / box.width;
    const y = (100 * (event.clientY - box.top)) / box.height;
    const far = (each) => Math.hypot(each.x - x, plot.closest(".scatter") ? each.y - y : 0);
    if (points.length) read(shown().reduce((best, each) => (far(each) < far(best) ? each : best)));
  };
  const hide = () => [cursor, readout].forEach((each) => each.remove());

  frame.addEventListener("pointermove", point);
  frame.addEventListener("pointerdown", point);
  frame.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  frame.addEventListener("blur", hide);
  frame.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const ahead = shown().filter((each) => !current || step * (each.x - current.x) > 0);
    if (ahead.length) read(ahead.reduce((a, b) => (step * (b.x - a.x) < 0 ? b : a)));
    event.preventDefault();
  });
}

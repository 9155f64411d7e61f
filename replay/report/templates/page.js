// Numbers sort largest first and text from A, then the other way. Empty cells stay last.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const numeric = heading.classList.contains("n");
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
    for (const other of heading.parentElement.children) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";

    const compare = (one, other) => {
      const [a, b] = [one, other].map((row) => row.cells[heading.cellIndex]);
      const empty = ("key" in b.dataset) - ("key" in a.dataset);
      const order = numeric
        ? a.dataset.key - b.dataset.key || 0
        : a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
      return empty || (descending ? -order : order);
    };
    body.append(...[...body.rows].sort(compare));
  });
}

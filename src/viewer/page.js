const dialog = document.querySelector("dialog");
const article = dialog.querySelector("article");
const taskFilter = document.getElementById("task-filter");
const disagreements = document.getElementById("disagreements");

function drawCharts(root) {
  for (const element of root.querySelectorAll("[data-chart]")) {
    const chart = window.echarts.init(element, null, { renderer: "svg" });
    chart.setOption(JSON.parse(element.dataset.chart));
    new ResizeObserver(() => chart.resize()).observe(element);
  }
}

function filterTasks() {
  const wanted = taskFilter.value.trim().toLowerCase();
  for (const row of document.querySelectorAll("#grid tbody tr")) {
    const named = row.cells[0].textContent.toLowerCase().includes(wanted);
    row.hidden = !named || (disagreements.checked && !("disagrees" in row.dataset));
  }
}

/** A page opened from disk may not fetch a file, but it may load one as a script. */
function loadScript(src) {
  return new Promise((onload, reject) => {
    const onerror = () =>
      reject(new Error(`This trial is in ${decodeURIComponent(src)}, which is not beside the page.`));
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
}

async function markupOf(path) {
  if (window.trials[path].file) await loadScript(window.trials[path].file);
  const bytes = Uint8Array.from(atob(window.trials[path].gzip), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

/** Adds a class to each line that a diff adds or removes, and to each stale entry of a state. */
function markLines(listing) {
  const diff = listing.textContent.startsWith("diff --git");
  if (!diff && !listing.textContent.includes("[stale]")) return;
  const lines = listing.textContent.split(/^/m).map((textContent) => {
    const kind = diff ? { "+": "added", "-": "removed" }[textContent[0]] : textContent.includes("[stale]") && "stale";
    return Object.assign(document.createElement("span"), { textContent, className: kind || "" });
  });
  listing.replaceChildren(...lines);
}

async function openTrial(path) {
  try {
    article.innerHTML = await markupOf(path);
  } catch (error) {
    article.textContent = error.message;
  }
  article.querySelectorAll("pre").forEach(markLines);
  dialog.showModal();
  dialog.scrollTop = 0;
  drawCharts(article);
}

taskFilter.addEventListener("input", filterTasks);
disagreements.addEventListener("input", filterTasks);
document.getElementById("grid").addEventListener("click", ({ target }) => {
  if (target.dataset.trial) openTrial(target.dataset.trial);
});
drawCharts(document);

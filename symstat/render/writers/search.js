const fold = (text) => text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f'’]/g, "").replace(/[-–_]/g, " ");
document.getElementById("search").addEventListener("input", (event) => {
  const words = fold(event.target.value).split(/\s+/);
  for (const item of document.querySelectorAll("[data-keywords]")) {
    const keywords = fold(item.dataset.keywords);
    item.hidden = !words.every((word) => keywords.includes(word));
  }
});

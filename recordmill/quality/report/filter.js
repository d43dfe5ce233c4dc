const search = document.getElementById("search");
const flaggedOnly = document.getElementById("flagged");
const cards = [...document.querySelectorAll(".card")];

function filter() {
  const wanted = search.value.toLowerCase();
  for (const card of cards) {
    const matches = card.querySelector("h3").textContent.toLowerCase().includes(wanted);
    card.hidden = !matches || (flaggedOnly?.checked && !card.classList.contains("flagged"));
  }
  const shown = cards.filter((card) => !card.hidden).length;
  document.getElementById("shown").textContent =
    shown < cards.length ? `${shown} of ${cards.length}` : "";
}

document.getElementById("tools").addEventListener("input", filter);

// A boosted word opens its explanation, and closes any other.
element.addEventListener("click", (event) => {
  const word = event.target.closest(".boosted");
  if (!word) return;
  const open = word.getAttribute("aria-expanded") === "true" ? null : word.dataset.why;
  for (const other of element.querySelectorAll(".boosted")) {
    other.setAttribute("aria-expanded", other.dataset.why === open);
  }
  for (const card of element.querySelectorAll("aside.why")) {
    card.hidden = card.dataset.why !== open;
  }
});
element.addEventListener("keydown", (event) => {
  if (!event.target.matches(".boosted") || !["Enter", " "].includes(event.key)) return;
  event.preventDefault();
  event.target.click();
});

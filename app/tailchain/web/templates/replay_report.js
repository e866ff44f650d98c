for (const group of document.querySelectorAll("[data-zoom-together]")) {
  const plots = new Plots(utcClock);
  for (const element of group.querySelectorAll(".plot")) {
    plots.show(element, JSON.parse(element.nextElementSibling.textContent));
  }
}

/** When the element that has the focus goes away, gives it to the nearest part of the page around that element. */
export function keepFocus(): void {
  let around: HTMLElement[] = [];
  addEventListener('focusin', (event) => {
    around = event.composedPath().filter((node) => node instanceof HTMLElement);
  });
  new MutationObserver(() => {
    const [last] = around;
    if (!last || last.isConnected || document.activeElement !== document.body) return;
    const next = around.find((node) => node.isConnected && node.hasAttribute('tabindex'));
    (next ?? document.querySelector('main'))?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}

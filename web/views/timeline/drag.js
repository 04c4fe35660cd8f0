/**
 * Follows drags with the main button. `begin` gets the press, and returns what handles each move.
 * @param {HTMLElement} element
 * @param {(press: PointerEvent) => (move: PointerEvent) => void} begin
 */
export function onDrag(element, begin) {
  element.addEventListener('pointerdown', (press) => {
    if (press.button !== 0) return;
    const released = new AbortController();
    element.setPointerCapture(press.pointerId);
    element.addEventListener('pointermove', begin(press), { signal: released.signal });
    element.addEventListener('lostpointercapture', () => released.abort(), { once: true });
  });
}

/** A wheel event's movement in pixels, whatever its unit. @param {WheelEvent} event */
export function wheelPixels(event) {
  const unit = [1, 20, 400][event.deltaMode];
  return { x: event.deltaX * unit, y: event.deltaY * unit };
}

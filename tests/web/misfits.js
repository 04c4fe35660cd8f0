/** The controls of the open view that stick out of the window's sides, or lie over another. */
export function misfits(page) {
  return page.locator('.view .toolbar :is(input, select, button, a)').evaluateAll((controls) => {
    const boxes = controls.map((control) => control.getBoundingClientRect());
    const cross = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return controls.filter((_, at) => boxes[at].left < 0 || boxes[at].right > innerWidth || boxes.some((box) => cross(box, boxes[at])))
      .map((control) => control.name || control.textContent || control.ariaLabel);
  });
}

"""A figure with controls: redrawn in place, and a still picture where there is no kernel."""

import asyncio
import gc
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import ipywidgets
from IPython.display import display

from nnlib.course.style import SHOWN_DPI, WIDTH, blankFigure, describePicture, toPng

WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"

explorers: list["Explorer"] = []  # The latest ones shown, for the tests that move their controls.


def fitLabel(label: str) -> dict[str, str]:
    """Short labels get one width, so that their controls line up."""
    return {"description_width": "initial" if len(label) > 14 else "105px"}


def slider(label: str, values: Iterable[Any], start: Any = None, hasButtons: bool = False) -> Any:
    """A slider over the given values, such as `range(5)` or `[0.01, 0.1, 1]`.

    With `hasButtons`, Previous and Next stand beside it, for values that are read in order.
    """
    options = [(f"{v:.4g}" if isinstance(v, float) else str(v), v) for v in values]
    distances = [
        0 if start in (None, v) else abs(v - start) if isinstance(v, float) else 1
        for _, v in options
    ]
    control = ipywidgets.SelectionSlider(
        options=options,
        index=distances.index(min(distances)),
        description=label,
        style=fitLabel(label),
        layout={"width": "370px"},
    )
    if hasButtons:
        control.buttons = [stepButton(control, "Previous", -1), stepButton(control, "Next", +1)]
    return control


def stepButton(control: Any, label: str, offset: int) -> Any:
    """A button that moves a slider by `offset`, and is greyed out where it cannot."""
    button = ipywidgets.Button(description=label, layout={"width": "110px"})

    def canMove() -> bool:
        return bool(0 <= control.index + offset < len(control.options))

    def move(_: object) -> None:
        if canMove():  # A fast click can arrive before the browser has greyed the button out.
            control.index += offset

    def refresh(_: object) -> None:
        button.disabled = not canMove()

    button.on_click(move)
    control.observe(refresh, "index")
    refresh(None)
    return button


def choice(label: str, options: Iterable[Any] | dict[str, Any], start: Any = None) -> Any:
    """A menu. With a dict, the keys are shown, `start` is a key, and the value is passed on."""
    named = options if isinstance(options, dict) else {str(each): each for each in options}
    control = ipywidgets.Dropdown(
        options=list(named),
        index=0 if start is None else list(named).index(str(start)),
        description=label,
        style=fitLabel(label),
        layout={"width": "max-content"},
    )
    control.meanings = named  # Kept apart, because a menu compares its values and arrays refuse.
    return control


def readControl(control: Any) -> Any:
    return control.meanings[control.value] if hasattr(control, "meanings") else control.value


class Explorer:
    def __init__(
        self, draw: Callable[..., Any], altText: str, height: float, controls: dict[str, Any]
    ) -> None:
        self.draw, self.controls = draw, controls
        self.isAnimated = inspect.isgeneratorfunction(draw)
        self.figure = blankFigure(height)
        self.positions: list[Any] = []
        self.task: asyncio.Task[None] | None = None
        width = f"{WIDTH * SHOWN_DPI:.0f}px"
        self.image = ipywidgets.Image(layout={"width": width, "max_width": "100%"})
        # An image widget has no alt text, and a tooltip breaks it: this is for screen readers.
        spoken = ipywidgets.Label(altText, layout={"height": "1px", "overflow": "hidden"})
        self.problem = ipywidgets.Label(layout={"display": "none"})
        layout = {"flex_flow": "row wrap", "max_width": width, "grid_gap": "0 8px"}
        parts = [part for c in controls.values() for part in (c, *getattr(c, "buttons", ()))]
        bar = ipywidgets.Box(parts, layout=layout)
        self.box = ipywidgets.VBox([bar, self.problem, self.image, spoken])
        for control in controls.values():
            control.continuous_update = not self.isAnimated
            control.observe(self.onChange, "value")

    def frames(self) -> Iterator[None]:
        """Draw for the controls as they stand, pausing after each picture."""
        for axes in self.figure.axes:  # `clear` alone would first reset each one, in 10 ms.
            self.figure.delaxes(axes)
        self.figure.clear()
        values = {name: readControl(control) for name, control in self.controls.items()}
        steps = self.draw(self.figure, **values)
        for _ in steps if self.isAnimated else [None]:
            self.image.value = self.render()
            yield

    def render(self) -> bytes:
        """Lay the axes out once and keep them there: that is faster, and nothing jumps."""
        isKnown = len(self.positions) == len(self.figure.axes) > 0
        isPlacedByHand = all(axes.get_subplotspec() is None for axes in self.figure.axes)
        self.figure.set_layout_engine("none" if isKnown or isPlacedByHand else "constrained")
        for axes, position in zip(self.figure.axes, self.positions, strict=False):
            if isKnown:
                axes.set_position(position)
        picture = toPng(self.figure, isCompact=False)
        if not isKnown:
            self.positions = [axes.get_position(original=True) for axes in self.figure.axes]
        return picture

    def onChange(self, _: object) -> None:
        if self.task is not None:
            self.task.cancel()
        try:
            self.task = asyncio.get_running_loop().create_task(self.play())
        except RuntimeError:  # No event loop, so no kernel: the caller steps through `frames`.
            self.task = None

    async def play(self) -> None:
        """Between pictures the kernel hears the controls, and a newer setting cancels this one."""
        self.problem.layout.display = "none"
        try:
            await asyncio.sleep(0.005)
            for _ in self.frames():
                await asyncio.sleep(0.005)
        except Exception as error:  # Raised here, it would reach no cell.
            self.problem.value = f"This setting raised {type(error).__name__}: {error}"
            self.problem.layout.display = None


def settleMemory() -> None:
    """Set aside all that exists so far. Searching it for garbage would stall a frame by 0.1 s."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def explore(draw: Callable[..., Any], altText: str, height: float = 3.4, **controls: Any) -> None:
    """Show `draw(figure, **values)` under its controls, and redraw it when one moves.

    `draw` gets an empty figure. One that trains should update its artists and `yield` now and
    then: each `yield` shows the figure as it stands.
    """
    settleMemory()
    explorer = Explorer(draw, altText, height, controls)
    explorers[:] = [*explorers[-19:], explorer]
    view = {
        WIDGET_TYPE: {"version_major": 2, "version_minor": 0, "model_id": explorer.box.model_id}
    }
    frames, handle = explorer.frames(), None
    next(frames)  # The browser cannot show an image widget that has no picture yet.
    if explorer.isAnimated:
        handle = display(view | {"text/plain": altText}, raw=True, display_id=True)
    for _ in frames:
        pass
    data, metadata = describePicture(explorer.figure, altText)
    (handle.update if handle else display)(data | view, metadata=metadata, raw=True)

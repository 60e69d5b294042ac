import asyncio

import numpy as np

from nnlib.course import choice, explore, slider, widgets


def test_controls_start_where_asked_and_pass_on_their_meaning():
    assert slider("rate", [0.1, 0.3, 1.0], start=0.1 * 3).value == 0.3
    menu = choice("data", {"a": np.zeros(2), "b": np.ones(2)}, start="b")
    assert widgets.readControl(menu).tolist() == [1, 1]


def test_buttons_step_and_stop_at_the_ends():
    control = slider("step", range(2), hasButtons=True)
    previous, following = control.buttons
    assert previous.disabled
    following.click()
    following.click()
    assert (control.value, following.disabled, previous.disabled) == (1, True, False)


def test_a_widget_comes_with_a_still_picture(monkeypatch):
    shown = []
    monkeypatch.setattr(widgets, "display", lambda data, **options: shown.append((data, options)))
    explore(lambda figure, a: figure.subplots().plot([0, a]), "A line.", a=slider("a", [1, 2]))
    ((data, options),) = shown
    assert {"image/png", widgets.WIDGET_TYPE} <= set(data)
    assert options["metadata"]["image/png"]["alt"] == "A line."


def test_the_newest_setting_is_drawn_in_place_and_an_error_is_shown():
    drawn = []

    def draw(figure, a):
        axes = figure.subplots()
        for _ in range(2):
            axes.plot([0, 1 / (3 - a)])
            drawn.append(a)
            yield

    explorer = widgets.Explorer(draw, "A line.", 1.5, {"a": slider("a", range(4))})

    async def move(*values):
        for value in values:
            explorer.controls["a"].value = value
        await explorer.task

    asyncio.run(move(1, 2))
    assert drawn == [2, 2] and bytes(explorer.image.value).startswith(b"\x89PNG")
    asyncio.run(move(3))
    assert "ZeroDivisionError" in explorer.problem.value
    assert explorer.problem.layout.display is None
    asyncio.run(move(0))
    assert explorer.problem.layout.display == "none" and len(explorer.figure.axes) == 1

"""Draws docs/images/watch.svg from the demo's plan: PYTHONPATH=. .venv/bin/python scripts/watch_picture.py"""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from demo_model import TASK
from demo_stage import enter_new_project, scripted_services

from rolemux.tui.watch import WatchApp
from rolemux.workspace.workspace import Workspace
from tests.support.waiting import wait_until

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "watch.svg"


def rolemux(*arguments):
    done = subprocess.run(["rolemux", *arguments, "--json"], stdin=subprocess.DEVNULL, capture_output=True)
    return json.loads(done.stdout)["result"]


async def screenshot(project):
    app = WatchApp(Workspace(project))
    async with app.run_test(size=(80, 12)) as pilot:
        await pilot.pause(3)
        await pilot.press("down", "right")
        await pilot.pause(3)
        return app.export_screenshot()


def board_while_the_units_work(project, model):
    rolemux("run", "Refuse to split between nobody", "--quick", "--later", "--id", "nobody")
    gate = rolemux("run", TASK, "--id", "fix-bill")["approval_id"]
    drawn = threading.Event()
    model.before_replying = drawn.wait
    rolemux("approve", "fix-bill", "--gate", gate, "--human-confirmed", "--detach")
    try:
        wait_until(lambda: sum(request.model == "implementer" for request in model.requests) == 2)
        return asyncio.run(screenshot(project))
    finally:
        rolemux("cancel", "fix-bill")
        drawn.set()


if __name__ == "__main__":
    project = enter_new_project(Path(sys.executable).with_name("rolemux"), signing=False)
    with scripted_services(project, signing=False, pause=0) as model:
        svg = board_while_the_units_work(project, model)
    PICTURE.write_text(re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL))
    shutil.rmtree(project.parent)

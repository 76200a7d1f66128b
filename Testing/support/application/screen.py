"""A virtual screen with a window manager, a mouse and a keyboard."""

import os
import subprocess

from PIL import ImageGrab

PROGRAMS = ("Xvfb", "openbox", "xdotool")
WIDTH, HEIGHT = 1600, 1000
BUTTONS = {"left": 1, "middle": 2, "right": 3, "wheel up": 4, "wheel down": 5}


class Screen:
    def __init__(self):
        quiet = {"stderr": subprocess.DEVNULL, "stdin": subprocess.DEVNULL}
        self._server = subprocess.Popen(
            [
                "Xvfb",
                "-displayfd",
                "1",
                "-nolisten",
                "tcp",
                "-noreset",
                "-screen",
                "0",
                f"{WIDTH}x{HEIGHT}x24",
            ],
            stdout=subprocess.PIPE,
            **quiet,
        )
        with self._server.stdout as announced:
            self.name = f":{int(announced.readline())}"
        self._variables = os.environ | {"DISPLAY": self.name}
        # Without a window manager no window has the keyboard's focus.
        self._manager = subprocess.Popen(["openbox"], env=self._variables, stdout=subprocess.DEVNULL, **quiet)

    def send(self, *words):
        """One call of xdotool."""
        subprocess.run(["xdotool", *map(str, words)], env=self._variables, check=True)

    def picture(self, box=None):
        return ImageGrab.grab(box, xdisplay=self.name)

    def close(self):
        for process in (self._manager, self._server):
            process.terminate()
            process.wait()

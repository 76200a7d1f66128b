"""A listener that keeps what it is told."""

from emasam import Listener


class Notices(Listener):
    def __init__(self):
        self.heard = []

    def notice(self, message):
        self.heard.append(message)

"""Playing a clip. A sequence is played by its browser, so that the panel and Slicer's toolbar agree."""

import qt

from emasam.core.errors import EmasamError
from EMASAMSegmentLib.scene.clips import Clip, SequenceClip
from EMASAMSegmentLib.scene.signals import Signal

_BROWSERS_DEFAULT_RATE = 10


class Playback:
    def __init__(self, clip: Clip, changed: Signal) -> None:
        self._clip, self._changed = clip, changed
        self._browser = clip.browser if isinstance(clip, SequenceClip) else None
        self._timer = qt.QTimer()
        self._timer.timeout.connect(self._advance)
        self._wasPlaying = self.isPlaying
        self._tag = (
            self._browser.AddObserver("ModifiedEvent", self._onBrowserModified) if self._browser else 0
        )

    @property
    def isPlaying(self) -> bool:
        return bool(self._browser.GetPlaybackActive() if self._browser else self._timer.property("active"))

    def matchRate(self) -> None:
        """Let the toolbar play at the clip's own rate, unless the user has chosen one."""
        rate = self._clip.info.fps
        if self._browser and rate and self._browser.GetPlaybackRateFps() == _BROWSERS_DEFAULT_RATE:
            self._browser.SetPlaybackRateFps(rate)

    def toggle(self) -> None:
        if self.isPlaying:
            self.pause()
        elif self._browser:
            self.matchRate()
            self._browser.SetPlaybackActive(True)
        else:
            self._timer.start(round(1000 / (self._clip.info.fps or _BROWSERS_DEFAULT_RATE)))

    def pause(self) -> None:
        self._timer.stop()
        if self._browser:
            self._browser.SetPlaybackActive(False)

    def release(self) -> None:
        """Stop what only the panel could stop. The toolbar goes on with a sequence."""
        self._timer.stop()

    def close(self) -> None:
        self.release()
        if self._browser:
            self._browser.RemoveObserver(self._tag)

    def _onBrowserModified(self, *event: object) -> None:
        if self.isPlaying != self._wasPlaying:
            self._wasPlaying = self.isPlaying
            self._changed.emit()

    def _advance(self) -> None:
        try:
            self._clip.seek((self._clip.frame + 1) % len(self._clip))
        except EmasamError:  # the next step by hand says why that frame cannot be read
            self.pause()

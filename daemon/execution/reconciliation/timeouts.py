"""How long the terminal's lists have left something unexplained."""

from metagate.core.clock import Clock

_LONG = 10  # times `settle_seconds`, where the broker has said that something exists


class Doubts:
    """Each is known by its kind and the ID of its order or position."""

    def __init__(self, clock: Clock, settle_seconds: float) -> None:
        self._clock, self._settle_seconds = clock, settle_seconds
        self._since: dict[tuple[str, int], float] = {}
        self._read_at = 0.0

    def reading(self) -> None:
        """Time counts up to the start of the last reading: a call that blocked proves nothing."""
        self._read_at = self._clock.monotonic()

    def seconds(self, kind: str, id_: int) -> float:
        """Since this was first asked."""
        return self._read_at - self._since.setdefault((kind, id_), self._clock.monotonic())

    def expired(self, kind: str, id_: int, *, long: bool = False) -> bool:
        return self.seconds(kind, id_) >= self._settle_seconds * (_LONG if long else 1)

    def forget(self, id_: int, *kinds: str) -> None:
        for kind in kinds:
            self._since.pop((kind, id_), None)

    def clear(self) -> None:
        self._since.clear()

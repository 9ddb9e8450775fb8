"""Which request decodes in which slot, and in which lane its prompt lies. No arrays, so every host agrees."""

import collections
import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Admission:
    request: int
    prompt: int
    slot: int
    lane: int
    seat: int
    opens_lane: bool  # the lane does not hold this prompt yet


class Scheduler:
    """Fills free slots from a queue, seating up to `seats` requests with one prompt in one lane.

    Attributes:
        running: The admission in each busy slot.
        lanes: The prompt in each lane. A lane is added only when a slot would otherwise stay empty.
    """

    def __init__(self, queue: Iterable[tuple[int, int]], slots: int, seats: int, most_lanes: float = math.inf):
        """`queue` has (request, prompt) numbers, those with one prompt together."""
        self._most_lanes = most_lanes
        self._queue, self._slots, self._seats = collections.deque(queue), slots, seats
        self.running: dict[int, Admission] = {}
        self.lanes: list[int] = []

    def __bool__(self) -> bool:
        return bool(self._queue or self.running)

    def admit(self) -> list[Admission]:
        taken = collections.defaultdict(set)
        for admission in self.running.values():
            taken[admission.lane].add(admission.seat)
        admitted = []
        for slot in range(self._slots):
            if slot in self.running or not self._queue:
                continue
            request, prompt = self._queue[0]
            joinable = [i for i, held in enumerate(self.lanes) if held == prompt and len(taken[i]) < self._seats]
            lane = joinable[0] if joinable else next(i for i in range(len(self.lanes) + 1) if not taken[i])
            if lane >= self._most_lanes:
                break
            self._queue.popleft()
            self.lanes[lane : lane + 1] = [prompt]
            seat = min(set(range(self._seats)) - taken[lane])
            taken[lane].add(seat)
            self.running[slot] = Admission(request, prompt, slot, lane, seat, opens_lane=not joinable)
            admitted.append(self.running[slot])
        return admitted

    def release(self, slot: int) -> None:
        del self.running[slot]

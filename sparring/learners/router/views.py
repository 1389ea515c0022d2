"""What the agent that decides sees: its situation, and each of its options.

Most of it is about the **bound**: the longest tour that can no longer be avoided, either because
an agent must still get home, or because some city must still be fetched by the agent best placed.
"""

from typing import NamedTuple

import numpy as np

from sparring.compiled import compiled
from sparring.games.routing.fleet import Fleet
from sparring.games.routing.instances import RADIUS
from sparring.interfaces import Array
from sparring.learners.router.survey import SECTORS, ZONES, Survey

SITUATION, FEATURES = 20 + ZONES, 20 + ZONES
_FAR = 1 << 30
f32, i32 = np.float32, np.int32


class View(NamedTuple):
    """Each array is [instances, solutions, ...]."""

    here: Array  # the mover's point
    situation: Array  # [SITUATION]
    pools: (
        Array  # [2 * points]: weights for the mean of unclaimed cities, and of the others' places
    )
    options: Array  # [k]: the depot, then the nearest cities; -1 where there is none
    features: Array  # [FEATURES], with the k options before all else, which torch is faster with


def blank_view(fleet: Fleet, options: int) -> View:
    *rows, size = fleet.unclaimed.shape
    return View(
        np.zeros(rows, np.int64),
        np.zeros((*rows, SITUATION), f32),
        np.zeros((*rows, 2 * size), f32),
        np.zeros((*rows, options), np.int64),
        np.zeros((options, *rows, FEATURES), f32),
    )


@compiled
def look(survey: Survey, fleet: Fleet, view: View) -> None:
    """Fills in `view`."""
    count, solutions, size = fleet.unclaimed.shape
    agents, width = fleet.at.shape[2], view.options.shape[2]
    # For each unclaimed city, the least that another agent needs for it. 0 for a claimed one.
    their_tour, their_detour, their_way = (
        np.zeros(size, i32),
        np.zeros(size, i32),
        np.zeros(size, i32),
    )
    bits, members = np.zeros(survey.zones.shape[2], np.uint64), np.zeros(ZONES, np.int64)
    at, travelled, out, unclaimed, mover = fleet
    _, situation, pools, options, features = view
    for row in range(count):
        distances, nearest, zones = survey.distances[row], survey.nearest[row], survey.zones[row]
        points, angles, home = survey.points[row], survey.angles[row], survey.distances[row, 0]
        per_spacing, per_radius = f32(1) / survey.spacing[row], f32(1 / RADIUS)
        for each in range(solutions):
            me = mover[row, each]
            here, mine = at[row, each, me], travelled[row, each, me]
            view.here[row, each] = here
            left = 0
            for word in range(len(bits)):
                packed = np.uint64(0)
                for city in range(64 * word, min(size, 64 * word + 64)):
                    packed |= np.uint64(unclaimed[row, each, np.uint64(city)]) << np.uint64(
                        city & 63
                    )
                bits[word] = packed
                left += _ones(packed)
            per_city = f32(1) / f32(max(left, 1))
            for city in range(size):
                their_tour[city] = their_detour[city] = their_way[city] = (
                    _FAR * unclaimed[row, each, city]
                )
                pools[row, each, city] = per_city * f32(unclaimed[row, each, city])
                pools[row, each, size + city] = 0

            # The other agents, and of them the next on either side as seen from the depot.
            others, closed, their_closed = 0, mine + home[here], 0
            gap_left = gap_right = f32(3)
            out_left = out_right = 0
            for agent in range(agents):
                there, theirs = at[row, each, agent], travelled[row, each, agent]
                closed = max(closed, theirs + home[there])
                if agent == me or not out[row, each, agent]:
                    continue
                others, their_closed = others + 1, their_closed + theirs + home[there]
                pools[row, each, size + there] += f32(2) / f32(agents)
                back = home[there]
                for city in range(size):
                    way = distances[there, city]
                    onward = i32(way + home[city])
                    their_tour[city] = min(their_tour[city], i32(theirs + onward))
                    their_detour[city] = min(their_detour[city], i32(onward - back))
                    their_way[city] = min(their_way[city], way)
                turn = _wrapped(angles[there] - angles[here])
                if there and 0 <= turn < gap_left:
                    gap_left, out_left = turn, back - home[here]
                if there and 0 <= -turn < gap_right:
                    gap_right, out_right = -turn, back - home[here]

            reach, detours, ways, share = _outlook(
                distances, here, mine, their_tour, their_detour, their_way
            )
            bound, per_load = max(closed, reach), f32(others + 1) * per_city

            options[row, each, 0] = 0 if others or not left else -1
            found, rank = 1, 0
            while found < min(width, left + 1):
                options[row, each, found] = city = nearest[here, rank]
                found, rank = found + unclaimed[row, each, city], rank + 1
            for slot in range(found, width):
                options[row, each, slot] = -1
            if left >= width:
                # The city that sets the bound is always on offer.
                last = options[row, each, width - 1]
                for city in range(size):
                    if min(their_tour[city], mine + distances[here, city] + home[city]) == reach:
                        if (
                            unclaimed[row, each, city]
                            and distances[here, city] > distances[here, last]
                        ):
                            options[row, each, width - 1] = city
                        break
            shortest = distances[here, max(options[row, each, 1], 0)]

            situation[row, each, 0] = f32(home[here]) * per_radius * f32(2) - f32(1)
            situation[row, each, 1] = f32(mine) / f32(bound + 1) * f32(3) - f32(1)
            situation[row, each, 2] = _soft(f32(mine + home[here] - bound) * per_spacing / f32(3))
            situation[row, each, 3] = _soft(f32(bound) * per_radius * f32(2) - f32(4))
            situation[row, each, 4] = f32(3 * left) / f32(size) - f32(1.5)
            situation[row, each, 5] = _soft(f32(left) / f32(8)) - f32(1)
            situation[row, each, 6] = f32(2 * others + 2) / f32(agents) - f32(1)
            situation[row, each, 7] = f32(3) / f32(others + 1) - f32(1)
            situation[row, each, 8] = f32(4) / f32(agents + 1) - f32(1)
            situation[row, each, 9] = here == 0
            slack = f32(bound * others - their_closed) / f32(max(others, 1))
            situation[row, each, 10] = _soft(slack * per_spacing / f32(3))
            situation[row, each, 11] = _soft(f32(closed - bound) * per_spacing)
            situation[row, each, 12] = _soft(f32(share) * per_load) - f32(0.7)
            work = f32(left) / f32(others + 1) - slack * per_spacing
            situation[row, each, 13] = _soft(work / f32(5))
            situation[row, each, 14] = _soft(f32(shortest) * per_spacing) - f32(0.7)
            situation[row, each, 15] = _soft(f32(share) / f32(5)) - f32(0.7)
            situation[row, each, 16] = _soft(f32(2) * gap_left) - f32(1)
            situation[row, each, 17] = _soft(f32(2) * gap_right) - f32(1)
            situation[row, each, 18] = f32(3 * out_left) * per_radius
            situation[row, each, 19] = f32(3 * out_right) * per_radius
            _count_zones(zones, here, bits, members)
            for zone in range(ZONES):
                situation[row, each, 20 + zone] = _zone_input(members[zone], zone, per_load)

            cos, sin = np.cos(angles[here]), np.sin(angles[here])
            per_sum = per_spacing * np.sqrt(per_load)
            for slot in range(found):
                city = max(options[row, each, slot], 0)
                way = distances[here, city]
                tour = mine + way + home[city]
                # An agent that goes home fetches nothing more.
                then = (
                    _outlook(distances, city, mine + way, their_tour, their_detour, their_way)
                    if city
                    else _without_me(their_tour, their_detour, their_way, others)
                )
                first = second = 0
                if left > 2:
                    rank = 0
                    while (
                        not unclaimed[row, each, nearest[city, rank]] or nearest[city, rank] == city
                    ):
                        rank += 1
                    first, rank = distances[city, nearest[city, rank]], rank + 1
                    while (
                        not unclaimed[row, each, nearest[city, rank]] or nearest[city, rank] == city
                    ):
                        rank += 1
                    second = distances[city, nearest[city, rank]]
                dx, dy = points[city, 0] - points[here, 0], points[city, 1] - points[here, 1]
                per_way = f32(1) / (np.sqrt(dx * dx + dy * dy) + f32(1e-4))
                features[slot, row, each, 0] = f32(way) * per_spacing
                features[slot, row, each, 1] = f32(way - shortest) * per_spacing * f32(2)
                features[slot, row, each, 2] = f32(tour - mine - home[here]) * per_spacing * f32(2)
                features[slot, row, each, 3] = f32(tour - bound) * per_spacing / f32(2)
                rise = max(then[0], tour, closed) - bound
                features[slot, row, each, 4] = f32(rise) * per_spacing * f32(4)
                features[slot, row, each, 5] = f32(then[0] - reach) * per_spacing * f32(2)
                features[slot, row, each, 6] = f32(then[1] - detours) * per_sum
                features[slot, row, each, 7] = f32(then[2] - ways) * per_sum
                features[slot, row, each, 8] = f32(then[3] - share) * np.sqrt(per_load)
                features[slot, row, each, 9] = f32(their_detour[city]) * per_spacing
                features[slot, row, each, 10] = f32(their_way[city] - way) * per_spacing
                features[slot, row, each, 11] = f32(their_tour[city] - tour) * per_spacing
                features[slot, row, each, 12] = f32(first) * per_spacing * f32(2) - f32(1.5)
                features[slot, row, each, 13] = f32(second) * per_spacing * f32(2) - f32(2.5)
                features[slot, row, each, 14] = (dx * cos + dy * sin) * per_way * f32(2)
                features[slot, row, each, 15] = (dy * cos - dx * sin) * per_way * f32(2)
                features[slot, row, each, 16] = f32(home[city] - home[here]) * per_spacing
                features[slot, row, each, 17] = _wrapped(angles[city] - angles[here]) * f32(3)
                features[slot, row, each, 18] = f32(home[city]) * per_radius * f32(3) - f32(1.5)
                features[slot, row, each, 19] = 8 * (city == 0)
                _count_zones(zones, city, bits, members)
                for zone in range(ZONES):
                    features[slot, row, each, 20 + zone] = _zone_input(
                        members[zone], zone, per_load
                    )
    _soften(features.reshape(-1))


@compiled
def _outlook(
    distances: Array,
    point: int,
    travelled: int,
    their_tour: Array,
    their_detour: Array,
    their_way: Array,
) -> tuple[int, int, int, int]:
    """With the mover at `point`, and each city given to the agent best placed: the longest round
    trip, the sum of detours, the sum of distances, and the cities that fall to the mover."""
    reach = detours = ways = share = i32(0)
    gone, back = i32(travelled), distances[0, point]
    for city in range(len(their_tour)):
        way = distances[point, city]
        onward = i32(way + distances[0, city])
        detour = i32(onward - back)
        reach = max(reach, min(their_tour[city], i32(gone + onward)))
        detours = i32(detours + min(their_detour[city], max(detour, i32(0))))
        ways = i32(ways + min(their_way[city], way))
        share = i32(share + (max(detour, i32(0)) < their_detour[city]))
    return reach, detours, ways, share


@compiled
def _without_me(
    their_tour: Array, their_detour: Array, their_way: Array, others: int
) -> tuple[int, int, int, int]:
    reach = detours = ways = i32(0)
    for city in range(len(their_tour) if others else 0):
        reach = max(reach, their_tour[city])
        detours, ways = i32(detours + their_detour[city]), i32(ways + their_way[city])
    return reach, detours, ways, i32(0)


@compiled
def _count_zones(zones: Array, point: int, bits: Array, members: Array) -> None:
    for zone in range(ZONES):
        members[zone] = _ones(zones[point, 0, zone] & bits[0])
    for word in range(1, len(bits)):
        for zone in range(ZONES):
            members[zone] += _ones(zones[point, word, zone] & bits[word])


@compiled
def _zone_input(members: int, zone: int, per_load: float) -> float:
    return min(f32(members) * (f32(0.8) if zone < SECTORS else per_load), f32(6)) - f32(0.6)


@compiled
def _ones(word: int) -> int:
    """The compiler knows this form, and makes one instruction of it."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@compiled
def _soften(values: Array) -> None:
    for index in range(len(values)):
        values[index] = _soft(values[index])


@compiled
def _soft(value: float) -> float:
    """Nearly unchanged around 0, and never past 3, so that any size of instance looks familiar."""
    return value * f32(3) / (f32(3) + abs(value))


@compiled
def _wrapped(angle: float) -> float:
    return angle - f32(2 * np.pi) * f32((angle > f32(np.pi)) - (angle < f32(-np.pi)))

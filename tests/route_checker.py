"""A plain account of routing, which shares no code with Sparring."""

import itertools
import math


def straight(points):
    return [[math.dist(a, b) for b in points] for a in points]


def checked_lengths(matrix, routes, agents):
    assert len(routes) == agents
    assert sorted(city for route in routes for city in route) == list(range(1, len(matrix)))
    return [
        sum(matrix[a][b] for a, b in itertools.pairwise([0, *route, 0])) if route else 0
        for route in routes
    ]


def optimum(matrix, agents):
    orders = set(itertools.permutations([*range(1, len(matrix)), *[0] * (agents - 1)]))
    return min(max(checked_lengths(matrix, routes_of([*order, 0]), agents)) for order in orders)


def routes_of(tours):
    routes = [[]]
    for point in tours:
        if point:
            routes[-1].append(int(point))
        else:
            routes.append([])
    assert routes.pop() == []
    return routes


def nearest_routes(matrix, agents):
    routes, clocks, left = [[0] for _ in range(agents)], [0] * agents, set(range(1, len(matrix)))
    while left:
        agent = clocks.index(min(clocks))
        ways = matrix[routes[agent][-1]]
        city = min(left, key=ways.__getitem__)
        clocks[agent] += ways[city]
        routes[agent].append(city)
        left.remove(city)
    return [route[1:] for route in routes]

"""People in many poses; animals; and cycles, ridden or parked."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from desnow.cloud import Doubles
from desnow.simulation.draws import log_uniform, one_of
from desnow.simulation.figures import Figure
from desnow.simulation.solids import BALL, WHEEL, Solid, limb, placed, solid

_BLUNT = (0.6, 0.6, 0.5)


def _step(start: Doubles, length: float, forward: float, outward: float = 0.0) -> Doubles:
    """The end of a limb that hangs from `start`, swung by two angles."""
    down = length * math.cos(outward)
    way = (down * math.sin(forward), length * math.sin(outward), -down * math.cos(forward))
    return np.asarray(start + way)


def _body(
    random: Generator,
    tall: float,
    hip: Doubles,
    lean: float,
    legs: Sequence[tuple[float, float]],
    arms: Sequence[tuple[float, float]],
) -> Iterator[Solid]:
    """Each limb has two angles from straight down: of its upper part, and of its lower."""
    girth = tall * random.uniform(0.85, 1.3)  # Winter clothes add much.
    neck = _step(hip, -0.3 * tall, -lean)
    yield limb(hip - (0, 0, 0.03), neck - (0, 0, 0.04), 0.145 * girth, 0.215 * girth)
    head = _step(neck, -0.1 * tall, -lean - random.uniform(0, 0.4))
    yield solid(head, np.array([0.21, 0.17, 0.26]) * random.uniform(0.95, 1.25), BALL)
    yield limb(neck, head, 0.11)
    for side, (thigh, shin), (upper, lower) in zip((-1, 1), legs, arms, strict=True):
        top, apart = hip + np.array([0, side * 0.05 * girth, 0]), side * random.uniform(-0.03, 0.12)
        knee = _step(top, 0.25 * tall, thigh, apart)
        ankle = _step(knee, 0.25 * tall, shin, apart)
        yield limb(top, knee, 0.095 * girth)
        yield limb(knee, ankle, 0.07 * girth)
        yield solid(ankle + np.array([0.06, 0, -0.02]), (0.27, 0.1, 0.09), _BLUNT)
        shoulder = neck + np.array([0, side * 0.105 * girth, -0.05])
        elbow = _step(shoulder, 0.175 * tall, upper, side * random.uniform(0.03, 0.3))
        hand = _step(elbow, 0.2 * tall, lower, side * random.uniform(-0.4, 0.15))
        yield limb(shoulder, elbow, 0.06 * girth)
        yield limb(elbow, hand, 0.048 * girth)
    if random.random() < 0.25:  # A rucksack.
        size = random.uniform([0.15, 0.26, 0.3], [0.3, 0.36, 0.55])
        yield solid(0.35 * hip + 0.65 * neck - (0.2, 0, 0), size, _BLUNT)


def _hip_height(tall: float, legs: Sequence[tuple[float, float]]) -> float:
    return tall * (0.03 + 0.25 * max(math.cos(thigh) + math.cos(shin) for thigh, shin in legs))


def person(
    random: Generator, *, seated: bool = False, child: bool = False, low: bool = False
) -> Figure:
    """A seat is no part of the person. A `low` one crouches, or sits on the ground."""
    child |= random.random() < 0.05
    tall = random.uniform(0.95, 1.5) if child else random.normal(1.72, 0.09)
    pose = random.choice(["stand", "walk", "run", "stoop"], p=[0.37, 0.57, 0.03, 0.03])
    pose = "sit" if seated else pose
    stride = {"walk": 0.45, "run": 0.8}.get(pose, 0.08) * math.sin(random.uniform(0, math.tau))
    bend = {"walk": 0.6, "run": 1.3}.get(pose, 0.1)
    legs = [(each, each - bend * random.random() ** 2) for each in (stride, -stride)]
    lean = random.uniform(0.4, 1.2) if pose == "stoop" else random.normal(0.04, 0.07)
    if seated:
        legs = [(random.uniform(1.3, 1.7), random.normal(0, 0.3)) for _ in range(2)]
        lean = random.normal(0.1, 0.2)
    elif low:
        thigh, shin = one_of(random, ((1.6, -0.9), (2.2, 0.7)))
        legs = [(random.normal(thigh, 0.1), random.normal(shin, 0.1)) for _ in range(2)]
        lean = random.uniform(0, 0.6)
    arms = [
        (
            each,
            each + (random.uniform(1, 2.6) if random.random() < 0.25 else random.uniform(0, 0.5)),
        )
        for each in (-stride + random.normal(0, 0.1), stride + random.normal(0, 0.1))
    ]
    height = _hip_height(tall, legs)
    hip = np.array([-0.2 * seated - 0.2 * math.sin(lean), 0, height])
    parts = list(_body(random, tall, hip, lean, legs, arms))
    top = height + tall * (0.4 * math.cos(lean) + 0.08)
    if not seated and random.random() < 0.2:  # A long coat, or a skirt.
        size = (0.36 + abs(stride) / 2, 0.5, random.uniform(0.4, 0.7))
        parts.append(solid(hip - (0, 0, 0.2), size, (0.9, 0.9, 0.1), taper=(0.2, 0.2, 0.2)))
    if random.random() < 0.25:  # A bag.
        place = (
            random.normal(0, 0.1),
            one_of(random, (-0.3, 0.3)),
            random.uniform(0.25, 0.6) * top,
        )
        parts.append(solid(place, random.uniform([0.2, 0.1, 0.2], [0.5, 0.2, 0.45]), _BLUNT))
    if random.random() < 0.04:  # An umbrella.
        parts.append(solid((0.1, 0.1, top + 0.12), (0.95, 0.95, 0.25), BALL))
        top += 0.25
    return Figure.of(parts, (0.6 + abs(stride) / 2, 0.6, top), "pedestrian")


def traveller(random: Generator) -> Figure:
    """With a suitcase on wheels."""
    figure, suitcase = person(random), limb((-0.6, 0.3, 0.15), (-0.35, 0.3, 0.6), 0.25, 0.4)
    return Figure.of([*figure.solids, suitcase], figure.size, figure.kind)


def walker(random: Generator, tall: float, strides: Doubles, swings: Doubles) -> Figure:
    """Upright and empty-handed, with straight legs and arms that swing by so many radians."""
    legs, arms = ([(each, each) for each in angles] for angles in (strides, swings))
    hip = np.array([0, 0, _hip_height(tall, legs)])
    return Figure.of(_body(random, tall, hip, 0, legs, arms), (0.6, 0.6, tall), "pedestrian")


def animal(random: Generator) -> Figure:
    """On four legs, from a cat to an elk."""
    tall = log_uniform(random, 0.25, 1.8)
    length, girth, stride = tall * random.uniform([1, 0.3, 0], [1.5, 0.5, 0.25])
    back = np.array([0, 0, tall - girth / 2])
    neck = back + np.array([0.4 * length, 0, 0])
    head = _step(neck, 0.4 * tall, random.uniform(1, 2.7))
    parts = [
        solid(back, (length, 0.8 * girth, girth), (0.5, 0.9, 0.9)),
        limb(neck, head, 0.45 * girth),
        solid(head, (0.3 * tall, 0.15 * tall, 0.17 * tall), BALL),
    ]
    for end in (-1, 1):
        for side in (-1, 1):
            hip = back + np.array([0.38 * end * length, 0.25 * side * girth, 0])
            parts.append(limb(hip, (hip[0] + end * side * stride, hip[1], 0), 0.03 + 0.04 * tall))
    return Figure.of(parts, (length + 0.4 * tall, girth, max(tall, head[2])))


def _bicycle(random: Generator, base: float, seat: float, bar: float) -> Iterator[Solid]:
    radius = random.uniform(0.27, 0.36)
    for x in (-base / 2, base / 2):
        turns = np.linspace(0, math.tau, 11)
        rim = [(x + radius * math.cos(a), 0, radius * (1 + math.sin(a))) for a in turns]
        yield from map(limb, rim, rim[1:], [random.uniform(0.035, 0.07)] * len(rim))
        yield solid((x, 0, radius), (2 * radius, 0.03, 2 * radius), WHEEL, gaps=0.8)
    crank, saddle, stem = (-0.1, 0, 0.3), (-0.25, 0, seat), (base / 2 - 0.15, 0, bar)
    back, front = (-base / 2, 0, radius), (base / 2, 0, radius)
    for ends in ((crank, saddle), (crank, stem), (saddle, stem), (back, saddle), (front, stem)):
        yield limb(*ends, 0.045)
    yield solid(stem, (0.06, 0.6, 0.05))
    yield solid(saddle, (0.27, 0.16, 0.07), BALL)
    for x, z in ((base / 2, bar - 0.15), (-base / 2, 0.65)):
        if random.random() < 0.3:  # A basket, or panniers.
            yield solid((x, 0, z), random.uniform(0.25, 0.42, 3), gaps=0.2)


def _motorcycle(random: Generator, base: float, seat: float, bar: float) -> Iterator[Solid]:
    wheel, width = random.uniform([0.45, 0.28], [0.66, 0.5])
    for x in (-base / 2, base / 2):
        yield solid((x, 0, wheel / 2), (wheel, 0.14, wheel), WHEEL, gaps=0.15)
    yield solid((-0.35, 0, seat - 0.16), (random.uniform(0.9, 1.2), width, 0.34), _BLUNT)
    yield solid((0, 0, 0.36), (0.9, width, random.uniform(0.2, 0.45)), _BLUNT, depth=0.04)
    stem = (base / 2 - 0.25, 0, bar)
    yield limb((base / 2 - 0.05, 0, wheel * 0.8), stem, 0.2, random.uniform(0.2, 0.55))
    yield solid(stem, (0.1, 0.72, 0.07))
    for y in (-0.3, 0.3):
        yield solid((stem[0], y, bar + 0.17), (0.04, 0.13, 0.1))
    if random.random() < 0.6:  # A tank, where a scooter has a step.
        yield solid((0.2, 0, seat - 0.03), (0.65, width, 0.38), BALL)
    if random.random() < 0.3:
        yield solid((stem[0] + 0.1, 0, bar + 0.15), (0.08, 0.4, 0.4), _BLUNT, gaps=0.5)
    if random.random() < 0.45:  # A top box.
        size = random.uniform([0.35, 0.38, 0.26], [0.5, 0.55, 0.45])
        yield solid((-base / 2 - 0.15, 0, seat + 0.22), size, (0.45, 0.45, 0.45))


def cycle(random: Generator, *, ridden: bool, motor: bool = True) -> Figure:
    """A bicycle; or, with `motor`, as often a motorcycle."""
    motor &= random.random() < 0.5
    low, high = (
        ([1.2, 0.72, 0.95], [1.55, 0.86, 1.12]) if motor else ([1, 0.82, 0.9], [1.2, 1, 1.1])
    )
    base, seat, bar = random.uniform(low, high)
    parts, top = list((_motorcycle if motor else _bicycle)(random, base, seat, bar)), bar + 0.25
    if ridden:
        tall, lean, pedal = (
            random.normal(1.72, 0.08),
            random.uniform(0.1, 0.8),
            random.normal(0, 0.3),
        )
        legs = [(1.25, -0.3)] * 2 if motor else [(0.8 + pedal, -0.2), (0.8 - pedal, -0.2)]
        if random.random() < 0.2:  # A foot is on the ground.
            legs[0] = (0.2, 0.0)
        hip = np.array([-0.25, 0, seat + 0.08])
        parts += _body(random, tall, hip, lean, legs, [(0.7, 1.1)] * 2)
        top = hip[2] + tall * (0.4 * math.cos(lean) + 0.08)
    roll = np.eye(3)
    roll[1, 2] = random.normal(0, 0.04 if ridden else 0.12)
    solids = placed(np.array(parts), roll, (0, 0, 0))
    return Figure(solids, (base + 0.65, 0.7, top), "cycle")

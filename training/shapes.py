"""Kinds of landscape, each drawn at random. None is a published test function.

A shape takes rows of offsets from its anchor, a point of the cube that is often the optimum.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from strategies.space.parameters import Array

Shape = Callable[[Array], Array]


def between(rng: Generator, low: float, high: float, size: int | tuple[int, ...] = ()) -> Array:
    """Even on a log scale."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def sometimes(rng: Generator, chance: float, size: int | tuple[int, ...] = ()) -> Array:
    """A factor of 1 or 0."""
    return (rng.random(size) < chance) * 1.0


def _mixing(rng: Generator, size: int) -> Array:
    """No interactions between parameters, a rotation, or a few interactions."""
    normal, identity = rng.normal(size=(size, size)), np.eye(size)
    few = identity + normal / 2 * sometimes(rng, 2 / size, (size, size)) * (1 - identity)
    return [identity, np.linalg.qr(normal)[0], few][rng.choice(3, p=[0.4, 0.4, 0.2])]


def valley(rng: Generator, anchor: Array, *, is_gentle: bool = False) -> Shape:
    """One basin, which may be narrow, bent, lopsided, pointed or flat at the bottom."""
    size = len(anchor)
    mixing = _mixing(rng, size)
    is_narrow = not is_gentle and rng.random() < 0.5
    scales = between(rng, 1, between(rng, *(10, 1000) if is_narrow else (1.3, 12)), size)
    scales /= scales.max()
    if not is_gentle and rng.random() < 0.2:  # one direction is unlike all the others
        scales = np.where((np.arange(size) == 0) == (rng.random() < 0.5), 1, scales.min())
    lopsided = between(rng, 1, between(rng, 1.5, 60), size) ** rng.choice([-0.5, 0.5], size)
    lopsided **= sometimes(rng, 0.3)
    bends = 2 * rng.normal(size=size) * sometimes(rng, rng.uniform(0.3, 1.5), size)
    bends *= sometimes(rng, 0.1 if is_gentle else 0.35) * (size > 1)
    powers = rng.uniform(*rng.choice([(2, 2), (2, 5), (1, 2)], p=[0.7, 0.2, 0.1]), size)
    growth = rng.uniform(0, 4, size) * sometimes(rng, 0.25)
    wobble, pitch = rng.uniform(0, 0.12) * sometimes(rng, 0.4), rng.uniform(3, 10, size)
    outer = rng.choice([1, 0.5, rng.uniform(0.3, 2)], p=[4 / 7, 2 / 7, 1 / 7])

    def shape(offsets: Array) -> Array:
        z = offsets @ mixing
        z += bends * np.roll(z, 1, axis=1) ** 2
        uneven = growth * z.clip(0, 1) + wobble * np.sin(pitch * np.log(abs(z) + 1e-9))
        z *= lopsided ** np.sign(z) * np.exp(uneven)
        return (abs(z * scales) ** powers).sum(axis=1) ** outer

    return shape


def funnel(rng: Generator, anchor: Array) -> Shape:
    """A valley under ripples, under ripples that fade towards the bottom, or in terraces."""
    size = len(anchor)
    below, mixing = valley(rng, anchor, is_gentle=True), _mixing(rng, size)
    pitch, depth = between(rng, 12, 120) * between(rng, 0.7, 1.4, size), between(rng, 0.01, 0.4)
    typical = np.median(below(rng.random((50, size)) - anchor))
    phase, step = rng.uniform(0, 2 * np.pi), between(rng, 0.02, 0.15)

    def rippled(offsets: Array) -> Array:
        return below(offsets) + depth * typical * (1 - np.cos(pitch * (offsets @ mixing))).mean(1)

    def fading(offsets: Array) -> Array:
        waves = np.sin(pitch * np.sqrt(abs(offsets @ mixing)) + phase).mean(axis=1)
        return below(offsets) * (1 + min(3 * depth + 0.2, 0.9) * waves)

    def terraced(offsets: Array) -> Array:
        return below(np.round(offsets / step) * step + 0.02 * offsets)

    return [rippled, fading, terraced][rng.choice(3, p=[0.65, 0.25, 0.1])]


def wells(rng: Generator, anchor: Array) -> Shape:
    """Basins of several depths in a plain. The deepest is at the anchor."""
    size, count = len(anchor), int(between(rng, 1, 8 if rng.random() < 0.65 else 80))
    centres = np.vstack([anchor, rng.uniform(0.05, 0.95, (count - 1, size))]) - anchor
    depths = np.append(1, rng.uniform(0.25, 0.95, count - 1))[:, None]
    maps = np.array(
        [_mixing(rng, size) * between(rng, 1, between(rng, 1.5, 10), size) for _ in centres]
    )
    maps /= np.sqrt((maps**2).sum(axis=(1, 2), keepdims=True) / size)
    maps *= between(rng, 2.1, 6.5) * (size / 4) ** -0.35 * count ** (0.3 / size)
    maps *= between(rng, 0.7, 1.4, (count, 1, 1))
    is_summed, is_broad = count < 8 and rng.random() < 0.7, rng.random() < 0.3
    power = rng.choice([1, 1, 2, 4])

    def shape(offsets: Array) -> Array:
        squares = (((offsets - centres[:, None]) @ maps) ** 2).sum(axis=2)
        dips = depths * (1 / (1 + squares) if is_broad else np.exp(-squares))
        return -dips.sum(axis=0) if is_summed else (1 - dips.max(axis=0)) ** power

    return shape


def field(rng: Generator, anchor: Array, waves: int = 64) -> Shape:
    """A draw from a Gaussian process, by random features (Rahimi and Recht 2007)."""
    size = len(anchor)
    lengths = between(rng, 0.1, 0.35) * between(rng, 1, between(rng, 1.01, 4), (size, 1))
    pitches = rng.normal(size=(size, waves)) / (lengths * size**0.5)
    if rng.random() < 0.4:  # rougher
        pitches /= np.sqrt(rng.chisquare(4, waves) / 4)
    if rng.random() < 0.25:  # additive
        pitches *= (np.arange(size)[:, None] == rng.integers(size, size=waves)) * 1.3 * size**0.5
    phases = rng.uniform(0, 2 * np.pi, waves)
    bowl = between(rng, 1, 12) * sometimes(rng, 0.4) / size**0.5

    def shape(offsets: Array) -> Array:
        swell = np.cos(offsets @ pitches + phases).sum(axis=1) * (2 / waves) ** 0.5
        return swell + bowl * np.vecdot(offsets, offsets)

    return shape


def response(rng: Generator, anchor: Array) -> Shape:
    """Doses and reactions: a benefit that levels off, against a harm that keeps growing."""
    size = len(anchor)
    halfway, steepness = between(rng, 0.08, 0.7, size), rng.uniform(1, 3.5, size)
    potency, harm_power = rng.uniform(0.3, 0.95, size), rng.uniform(1, 2.5)
    harms = between(rng, 0.4, 1.4, size) * between(rng, 1, 5.5) / size
    is_reversed = rng.random(size) < rng.choice([0, 0.5])
    synergy = 0.15 * rng.normal(size=(size, size)) * sometimes(rng, 0.4, (size, size))
    forming = rng.normal(size=size) * between(rng, 1, 4)
    decaying = forming * rng.uniform(0.3, 1.2, size) + 0.7 * rng.normal(size=size)
    rates, kind = rng.normal([0, -1], 0.7), rng.choice(4, p=[0.35, 0.15, 0.2, 0.3])

    def shape(offsets: Array) -> Array:
        doses = abs(is_reversed - (offsets + anchor).clip(0, 1))
        effects = doses**steepness / (doses**steepness + halfway**steepness)
        spared, harm = (1 - potency * effects).prod(axis=1), (doses @ harms) ** harm_power / 2
        peaks = (effects * np.exp(-((doses * harms * size / 2) ** 2))).prod(axis=1)
        formed, lost = np.exp((doses - 0.5) @ np.column_stack([forming, decaying]) + rates).T
        return [
            spared + np.vecdot(effects @ synergy, effects) + harm,
            (spared - 1) * np.exp(-harm),
            -(peaks ** min(1, 3 / size)),
            np.expm1(-formed) * np.exp(-lost) * (1 - potency * (1 - effects) / 2).prod(axis=1),
        ][kind]

    return shape


def _grain(rng: Generator, anchor: Array) -> Shape:
    """The small, fixed irregularities of a score on a finite test set."""
    rough, pitch = field(rng, anchor, waves=24), between(rng, 3, 100)
    depth = between(rng, 0.002, 0.04) * sometimes(rng, 0.7)
    return lambda offsets: depth * np.sin(rough(pitch * offsets))


def walls(rng: Generator, anchor: Array) -> Shape:
    """A nearly flat floor between slopes, some of which level off."""
    size = len(anchor)
    count = rng.integers(size, 2 * size + 2)
    normals = rng.normal(size=(size, count)) * sometimes(rng, 1 / size, (size, count))
    normals[np.arange(count) % size, np.arange(count)] += rng.choice([-1, 1], count)
    opposite = -normals[:, :size] * rng.uniform(0.2, 1.5, (size, size))
    normals, count = np.hstack([normals, opposite]) * between(rng, 3, 15), count + size
    starts, heights = rng.uniform(0, 3, count), between(rng, 0.02, 1, count)
    levels_off, floor = rng.random(count) < 0.6, between(rng, 0.003, 0.1, size)
    grain = _grain(rng, anchor)

    def shape(offsets: Array) -> Array:
        z = offsets @ normals - starts
        rises = np.where(levels_off, expit(1.5 * z - 2), np.logaddexp(0, z) / 4)
        return rises @ heights + offsets**2 @ floor + grain(offsets)

    return shape


def learner(rng: Generator, anchor: Array) -> Shape:
    """A model's error: at chance until it can learn, then low, then overfitted or diverged."""
    size, needs = len(anchor), rng.integers(1, 4)
    helps = rng.normal(size=(size, needs)) * sometimes(rng, 0.55, (size, needs))
    main = rng.choice([-1, 1], size) * between(rng, 0.1, 1.5, size)
    helps[np.arange(size), rng.integers(needs, size=size)] += main
    helps *= between(rng, 4, 12)
    overfits = helps.mean(axis=1) * rng.uniform(0, 1.5, size) + 2 * rng.normal(size=size)
    diverges = helps[:, 0] * rng.uniform(0, 1.2, size) + 1.4 * rng.normal(size=size)
    ease, slack, safety = rng.uniform(1, 5, needs), rng.uniform(1, 5), rng.uniform(1.5, 6)
    excess, floor = between(rng, 0.1, 1.2), between(rng, 0.003, 0.2, size)
    worst, can_diverge, grain = rng.choice([1, 1, 30]), sometimes(rng, 0.5), _grain(rng, anchor)
    step = between(rng, 0.002, 0.03) if rng.random() < 0.3 else 1e-12

    def shape(offsets: Array) -> Array:
        waste = excess * expit(offsets @ overfits - slack) + offsets**2 @ floor + grain(offsets)
        error = 1 - expit(offsets @ helps + ease).prod(axis=1) * (1 - waste)
        diverged = can_diverge * expit(2 * (offsets @ diverges - safety) - np.log(worst))
        return np.round((error + (worst - error) * diverged) / step) * step

    return shape

"""The models' equations written plainly, as the truth for the fast algorithms."""

import itertools

import numpy as np


def shortest(offset, period):
    return (offset + period / 2) % period - period / 2


def torus_squares(size):
    """The squared distance between every two units of a torus."""
    row, column = np.divmod(np.arange(size**2), size)
    return shortest(row[:, None] - row, size) ** 2 + shortest(column[:, None] - column, size) ** 2


def som_offsets(units, stimulus):
    difference = stimulus[:, None, None] - units
    difference[:2] = shortest(difference[:2], units.shape[1])
    return difference


def som_step(units, stimulus, widths, rate, *, cut=None):
    """`units` is (component, row, column) with absolute positions. Gives the winner."""
    size = units.shape[1]
    difference = som_offsets(units, stimulus)
    winner = np.argmin((difference**2).sum(axis=0))
    row, column = np.indices((size, size))
    dx, dy = shortest(column - winner % size, size), shortest(row - winner // size, size)
    gain = np.exp(-((dx / widths[0]) ** 2) - (dy / widths[1]) ** 2)
    if cut:
        gain *= (abs(dx) <= np.ceil(cut * widths[0])) & (abs(dy) <= np.ceil(cut * widths[1]))
    units += rate * gain * difference
    return winner


def highdim_step(weights, stimulus, width, rate):
    size = round(len(weights) ** 0.5)
    winner = np.argmax(weights @ stimulus)
    row, column = np.divmod(np.arange(size**2), size)
    squares = shortest(row - row[winner], size) ** 2 + shortest(column - column[winner], size) ** 2
    gain = rate * np.exp(-np.minimum(squares / width**2, 25))
    weights += gain.astype(weights.dtype)[:, None] * stimulus
    weights /= np.sqrt(np.vecdot(weights, weights))[:, None]
    return winner


def absolute(vectors):
    """Displacements as positions."""
    units = vectors.astype(float)
    units[:2] += np.indices(vectors.shape[1:])[::-1]
    return units


def elastic_stimuli(model):
    places = model.places()
    combinations = itertools.product(places, places, model.prototypes())
    return np.array([[x, y, *features] for x, y, features in combinations])


def elastic_differences(model, vectors):
    """(stimulus, component, unit)."""
    differences = elastic_stimuli(model)[..., None] - absolute(vectors).reshape(len(vectors), -1)
    if model.boundary == "periodic":
        differences[:, :2] = shortest(differences[:, :2], model.size)
    return differences


def elastic_pull(model, vectors, k):
    differences = elastic_differences(model, vectors)
    shares = np.exp(-(differences**2).sum(axis=1) / (2 * k**2))
    shares /= shares.sum(axis=1, keepdims=True)
    pull = np.einsum("su,scu->cu", shares, differences)
    return shares.sum(axis=0).reshape(vectors.shape[1:]), pull.reshape(vectors.shape)


def elastic_energy(model, vectors, k):
    squares = (elastic_differences(model, vectors) ** 2).sum(axis=1)
    coverage = -k * np.log(np.exp(-squares / (2 * k**2)).sum(axis=1)).sum()
    units, length = absolute(vectors), 0
    for axis in 1, 2:
        if model.boundary == "periodic":
            links = np.roll(units, -1, axis) - units
            links[:2] = shortest(links[:2], model.size)
        else:
            links = np.diff(units, axis=axis)
        length += (links**2).sum()
    return coverage + model.stiffness() / 2 * length


def gaussian(squares, width):
    return np.exp(-squares / width**2)


def hat(squares, width):
    return gaussian(squares, width) - gaussian(squares, 3 * width) / 9


def miller_kernels(model):
    """The interaction and the correlation, each as a matrix between all cells."""
    squares = torus_squares(model.size)
    shapes = {"gaussian": gaussian, "mexican-hat": hat}
    if model.name == "miller-od":
        lateral = shapes[model.interaction](squares, model.interaction_width)
        return lateral, shapes[model.correlation](squares, model.correlation_width)
    radius = model.arbor / 2
    lateral = shapes[model.interaction](squares, model.interaction_width * radius)
    return np.where(squares > 0, lateral / 2, lateral), hat(
        squares, model.correlation_width * radius
    )


def input_index(size, arbor):
    """The input cell of each synapse: (input row, input column, row, column)."""
    dy, dx, row, column = np.indices((arbor, arbor, size, size))
    return (row + dy - arbor // 2) % size * size + (column + dx - arbor // 2) % size


def miller_drive(weights, interaction, correlation):
    _, arbor, _, size, _ = weights.shape
    synapses = np.arange(size**2).reshape(size, size), input_index(size, arbor)
    drives = []
    for population in weights:
        full = np.zeros_like(interaction)
        full[synapses] = population
        drives.append((interaction @ full @ correlation)[synapses])
    return np.array(drives)

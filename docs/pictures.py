"""The manual's pictures, from data made on the spot: `python docs/pictures.py [NAME ...]`."""

import io
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

import cortexmap
from cortexmap import plot

FOLDER = Path(__file__).with_suffix("")


def panels(*titles):
    axes = plt.subplots(ncols=3, figsize=(6.9, 2.7), layout="constrained")[1]
    for ax, title in zip(axes, titles, strict=True):
        ax.set_label(title)  # It becomes the title once all is drawn.
    return axes


def noise(blur, side=96):
    """Complex, with a power of 1."""
    real, imaginary = np.random.default_rng(0).normal(size=(2, side, side))
    field = gaussian_filter(real + 1j * imaginary, blur)
    return field / field.std()


def ring():
    a, b, c = panels("a map", "blurred noise", "only the map has a ring")
    fields = {"map": cortexmap.simulate("ring", size=96, bandwidth=0.4), "noise": noise(2.2)}
    results = {name: cortexmap.analyze_v1(field) for name, field in fields.items()}
    for result, ax in zip(results.values(), (a, b), strict=True):
        plot.field_map(result, "orientation", marks=False, ax=ax)
    plot.curve(results, "power_spectrum", ax=c).set(xlim=(0, 0.15), yscale="log", ylim=(0.003, 2))


def pinwheels():
    angles = cortexmap.simulate("ring", size=72).fields["orientation"]
    clean = np.exp(2j * np.radians(angles))
    fields = clean, clean + noise(0, 72), clean + 0.7 * noise(1, 72)
    for field, ax in zip(fields, panels("clean", "white noise", "blurred noise"), strict=True):
        result = cortexmap.analyze_v1(field)
        result.tables.pop("fractures", None)
        plot.field_map(result, "orientation", ax=ax)
        ax.set_label(f"{ax.get_label()}: {result.measures['pinwheel_count'].value:g} pinwheels")


def patches():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:48, :48]
    rates = rng.normal(size=(3, 30, 48, 48))
    rates[0] += 1.2 * (np.hypot(x - 13, (y - 20) / 2) < 6)
    rates[1] += 1.2 * (np.hypot(x - 34, y - 32) < 8)
    stimuli = {"category": np.repeat(["faces", "scenes", "tools"], 30)}
    responses = cortexmap.Responses(cortexmap.Sheet.grid((48, 48)), np.vstack(rates), stimuli)
    result = cortexmap.analyze_it(responses)
    a, b, c = panels("faces: a planted patch", "tools: none planted", "all patches")
    for name, ax in ("t:faces", a), ("t:tools", b):
        plot.field_map(result, name, limits=(-8, 8), ax=ax)
    plot.patch_map(result, ax=c)


def geometry():
    result = cortexmap.analyze_v1(cortexmap.simulate("swindale", size=64))
    a, b, c = panels("orientation", "ocular dominance", "how their contours cross")
    plot.field_map(result, "orientation", ax=a)
    plot.field_map(result, "ocular_dominance", ax=b)
    plot.curve(result, "od_crossing_angles", ax=c)


def tuning():
    features = cortexmap.simulate("ring", size=48)
    shown = np.tile(np.arange(8) * 22.5, 6)
    rates = 1 + np.cos(2 * np.radians(shown[:, None, None] - features.fields["orientation"]))
    rates = np.random.default_rng(0).normal(rates, 0.5)
    responses = cortexmap.Responses(features.sheet, rates, {"orientation": shown})
    result, units = cortexmap.analyze_v1(responses), [24 * 48 + 18, 24 * 48 + 31]
    a, b, c = panels("two units' tuning", "every unit's preference", "all pairs of units")
    plot.tuning_curves(responses, units, ax=a)
    plot.field_map(result, "orientation", marks=False, ax=b)
    b.plot(features.sheet.x[units], features.sheet.y[units], "k+")
    plot.curve(result, "correlation_by_distance", ax=c)


def ranking():
    subject = cortexmap.simulate("swindale", coupling=-3, seed=100)
    comparison = cortexmap.compare(subject)
    a, b, c = panels("the subject", "", "")
    plot.field_map(subject, "orientation", ax=a)
    plot.model_ranges(comparison, "curl_share", ax=b)
    plot.model_ranges(comparison, "orientation_similarity_at_2", ax=c)


def eye_columns():
    titles = "the subject", "swindale, default coupling", "rojer-schwartz"
    maps = (
        cortexmap.simulate("swindale", coupling=-3, seed=100),
        cortexmap.simulate("swindale"),
        cortexmap.simulate("rojer-schwartz", size=128),
    )
    for features, ax in zip(maps, panels(*titles), strict=True):
        result = cortexmap.analyze_v1(features)
        plot.field_map(result, "ocular_dominance", marks=False, key=False, ax=ax)
        ax.plot("x", "y", "o", ms=3, color="darkorange", data=result.tables["pinwheels"])
        ax.set(xlim=(0, 56), ylim=(0, 56))


def network():
    results = {}
    for name in "trained", "untrained":
        loaded = cortexmap.load_network(layers=["stem"], untrained=name == "untrained")
        results[name] = cortexmap.analyze_v1(cortexmap.record_responses(loaded)["stem"])
    a, b, c = panels(*results, "")
    for result, ax in zip(results.values(), (a, b), strict=True):
        plot.field_map(result, "orientation", ax=ax)
    plot.curve(results, "orientation_difference_by_distance", ax=c).set(xlim=(0, 30), ylim=(0, 60))


if __name__ == "__main__":
    plt.rcParams["font.size"] = 8
    FOLDER.mkdir(exist_ok=True)
    for draw in ring, pinwheels, patches, geometry, tuning, ranking, eye_columns, network:
        if draw.__name__ in sys.argv[1:] or not sys.argv[1:]:
            draw()
            for ax in plt.gcf().axes:
                ax.set_title(ax.get_label())
            plt.savefig(png := io.BytesIO(), dpi=110, bbox_inches="tight")
            small = Image.open(png).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
            small.save(FOLDER / f"{draw.__name__}.png", optimize=True)

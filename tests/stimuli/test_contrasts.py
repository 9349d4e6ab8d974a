import pytest

from cortexmap.core import UsageError
from cortexmap.stimuli.contrasts import FLOC_DOMAINS, Contrast, choose_contrasts

FLOC = [name for pair in FLOC_DOMAINS.values() for name in pair] + ["scrambled"]
KONKLE = ["Big-Animate", "Big-Inanimate", "Small-Animate", "Small-Inanimate"]


def by_name(*arguments):
    return {contrast.name: contrast for contrast in choose_contrasts(*arguments)}


def test_floc_a_further_folder_and_konkle_each_keep_their_own_rest():
    found = by_name([*FLOC, *KONKLE, "no man's land"])
    zones = ["big objects", "animals", "small objects"]
    assert list(found) == [*FLOC_DOMAINS, "no man's land", "animacy", "size", *zones]
    assert found["faces"].on == ("adult", "child")
    assert set(found["faces"].off) == {*FLOC[2:-1], "no man's land"}
    assert set(found["no man's land"].off) == set(FLOC[:-1])
    assert found["size"].on == ("Big-Animate", "Big-Inanimate")
    assert set(found["big objects"].off) == set(KONKLE) - {"Big-Inanimate"}


def test_a_users_own_folders_keep_their_names():
    assert list(by_name(["car", "house", "face", "scrambled"])) == [
        "car",
        "face",
        "house",
        "scrambled",
    ]
    assert by_name([*FLOC, "faces"])["faces (folder)"].on == ("faces",)
    assert by_name(["only", ""]) == {}


def test_users_contrasts_may_name_domains():
    found = by_name(FLOC, ["living = faces, body / objects", "word"])
    assert found["living"] == Contrast("living", ("adult", "child", "body"), ("car", "instrument"))
    assert set(found["word"].off) == set(FLOC) - {"word", "scrambled"}


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (["a="], "not complete"),
        (["a=car/"], "not complete"),
        (["a=cat"], "not a category"),
        (["a=faces/adult"], "both sides"),
        (["a=car", "a=word"], "Two contrasts"),
        (["a=" + ",".join(FLOC)], "no category for its other side"),
    ],
)
def test_a_wrong_contrast_is_explained(wanted, message):
    with pytest.raises(UsageError, match=message):
        choose_contrasts(FLOC, wanted)

"""What becomes of copies, once they are found."""

import io

import numpy as np
from PIL import Image

from pictolex.compute.threads import using_threads
from pictolex.data.copies import examine
from tests.copies import COPIES, catalogue, clip, encode, marked, noisy, texture
from tests.support import make_images, run, table


def test_equal_pixels_have_one_digest():
    jpeg = encode(texture(0).resize((1200, 1000)), "JPEG")
    decoded = Image.open(io.BytesIO(jpeg))
    twins = [jpeg, encode(decoded), encode(decoded.convert("RGB"), "TIFF")]
    assert len({examine(twin) for twin in twins}) == 1
    assert examine(jpeg)[:2] == (1200, 1000)
    decoded.putpixel((1199, 999), decoded.getpixel((1199, 999)) ^ 1)
    assert examine(encode(decoded)).pixels != examine(jpeg).pixels


def test_colour_and_shape_tell_images_apart():
    images = [((4, 6), (255, 0, 0)), ((4, 6), (76, 76, 76)), ((6, 4), (76, 76, 76))]
    assert len({examine(encode(Image.new("RGB", *image))).pixels for image in images}) == 3


def test_identical_images_count_once_and_not_at_all_under_two_labels():
    one, other = texture(0), texture(1)
    rows = [("1", encode(one), "a"), ("2", encode(one, "PNG"), "a"), ("3", encode(one), "a")]
    rows += [("4", encode(other), "a"), ("5", encode(other), "b"), ("6", b"", "b")]
    found = catalogue(rows)
    assert sorted(found["status"][:3]) == ["duplicate", "duplicate", "ok"]
    assert found["status"][3:] == ["duplicate", "duplicate", "unreadable"]
    assert found["reason"][4:] == ["the same image has several labels: a, b", "empty file"]
    assert found["width"] == [160] * 5 + [0]


def test_a_ready_made_split_keeps_its_training_images_and_does_not_score_their_twins():
    images = [texture(seed) for seed in range(3)]
    twins = [encode(images[0]), COPIES["resized"](images[1]), COPIES["mirrored"](images[2])]
    rows = [(f"train{n}", encode(image), "a", "train") for n, image in enumerate(images)]
    rows += [(f"test{n}", twin, "aab"[n], "test") for n, twin in enumerate(twins)]
    found = catalogue(rows)
    assert found["status"] == ["ok"] * 3 + ["duplicate"] * 3
    assert found["reason"][3:] == [
        "identical to the training image train0",
        "near-copy of the training image train1",
        "near-copy of the training image train2, which has the label a",
    ]
    assert found["conflict"] == [False, False, True] * 2
    assert catalogue(rows, near_copies=False)["status"] == ["ok"] * 3 + ["duplicate", "ok", "ok"]


def test_given_groups_are_not_joined_even_through_a_third_image():
    files = [encode(noisy(texture(0), 2, seed)) for seed in range(3)]
    rows = [("1", files[0], "a", "", "p"), ("2", files[1], "a", "", "q"), ("3", files[2], "a")]
    one, other, ungrouped = catalogue(rows)["group"]
    assert one != other
    assert ungrouped in (one, other)


def test_a_class_of_flawless_parts_is_not_one_group():
    rows = [(f"{n}", encode(noisy(texture(0), 2, n)), "good") for n in range(12)]
    rows += [("scratched", encode(marked(texture(0), "scratch")), "faulty")]
    found = catalogue(rows)
    assert len(set(found["group"])) == 13
    assert found["look_alike"] == [True] * 12 + [False]


def test_names_order_and_threads_change_no_group():
    files = [frame for seed in range(4) for frame in clip(texture(seed, side=100), 12)]
    groups = catalogue([(f"{n}", file, "a") for n, file in enumerate(files)])["group"]
    order = np.random.default_rng(0).permutation(len(files))
    with using_threads(3):
        shuffled = catalogue([(f"x{n}", files[at], "a") for n, at in enumerate(order)])["group"]
    assert len(set(groups)) == 4
    assert shuffled == [groups[at] for at in order]


def test_a_run_counts_conflicts_and_unscored_images_unless_told_not_to_look(tmp_path):
    train = make_images(tmp_path / "photos/train", each=6)
    test = make_images(tmp_path / "photos/test", each=2, first=6)
    (test / "bars/twin.jpg").write_bytes(COPIES["mirrored"](Image.open(train / "bars/0.png")))
    (test / "bars/wrong.jpg").write_bytes(COPIES["mirrored"](Image.open(train / "discs/0.png")))
    shown = run(tmp_path)
    assert "2 test images are copies of training images, and are not scored" in shown
    assert "2 images have a copy under another label" in shown
    assert "conflict: labelled discs" in (tmp_path / "results/report.html").read_text()
    conflicts = table(tmp_path, "images").query("conflict").path
    assert set(conflicts) == {"train/discs/0.png", "test/bars/wrong.jpg"}
    assert len(table(tmp_path, "predictions")) == 6
    assert "copies" not in run(tmp_path, near_copies=False).replace(str(tmp_path), "")
    assert len(table(tmp_path, "predictions")) == 8


def test_groups_join_through_copies_in_any_order():
    files = [encode(texture(seed)) for seed in range(4)]
    rows = [
        ("1", files[0], "a", "", "p"),
        ("2", files[0], "a", "", "q"),
        ("3", files[1], "b", "", "q"),
        ("4", COPIES["darker"](texture(1)), "b"),
        ("5", files[2], "a", "", "r"),
        ("6", files[3], "a"),
    ]
    found = catalogue(rows)
    assert len(set(found["group"][:4])) == 1 and len(set(found["group"])) == 3
    assert found["near_copy_of"] == ["", "", "3", "3", "", ""]
    assert {name: column[::-1] for name, column in catalogue(rows[::-1]).items()} == found

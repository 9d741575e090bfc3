"""Folders of images through the command, with Pillow as the referee."""

import csv
import io
import json
import os
import shutil
import struct
import subprocess
import zlib

import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageOps

from conftest import ROOT

HEIGHT, WIDTH = 16, 24


def run(*words, status=0):
    command = [os.environ.get("HINGELINE", "hingeline"), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def picture(seed, size=(WIDTH, HEIGHT)):
    """Smooth, and unlike any of its own reflections."""
    coarse = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.BICUBIC)


def fill(folder, make, count=6):
    for seed in range(count):
        (folder / f"c{seed % 2}").mkdir(parents=True, exist_ok=True)
        make(seed).save(folder / f"c{seed % 2}" / f"{seed}.png")
    return folder


def exported(model):
    return json.loads(run("export", model, "--format", "json"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """With many classes, the scores tell any two pictures apart."""
    folder = tmp_path_factory.mktemp("images")
    for seed in range(24):
        (folder / f"{seed // 2}").mkdir(exist_ok=True)
        picture(seed).save(folder / f"{seed // 2}" / f"{seed}.PNG")
    run("train", folder, "-o", folder / "model")
    return folder / "model"


def assert_read_as(model, path, expected, levels=0.0):
    """The scores of `path` are those of `expected`, give or take `levels` in each pixel."""
    facts = exported(model)
    pixels, weights = facts["inputs"]["images"], np.array(facts["weights"])
    x = (np.asarray(expected.convert("RGB"), float).ravel() - pixels["centre"]) * pixels["scale"]
    [row] = list(csv.reader(io.StringIO(run("predict", model, path, "--scores"))))[1:]
    assert row[0] == str(path)
    room = levels * pixels["scale"] * np.abs(weights).sum(axis=1).max() + 1e-5
    np.testing.assert_allclose(np.array(row[2:], float), weights @ x + facts["bias"], atol=room)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
def test_each_kind_of_png(model, tmp_path, mode):
    image = picture(99).convert(mode)
    if "A" in mode:
        image.putalpha(picture(98).convert("L"))
    image.save(tmp_path / "named.jpg", "PNG")
    grey = Image.new("RGBA", image.size, (128, 128, 128, 255))
    expected = Image.alpha_composite(grey, image.convert("RGBA"))
    assert_read_as(model, tmp_path / "named.jpg", expected, 0.1 if "A" in mode else 0)


def test_a_png_of_16_bits(model, tmp_path):
    image = picture(99).convert("L")
    Image.fromarray(np.asarray(image, np.uint16) * 257).save(tmp_path / "deep.png")
    assert_read_as(model, tmp_path / "deep.png", image)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("times", [1, 40])
@pytest.mark.parametrize("progressive", [False, True])
def test_each_kind_and_size_of_jpeg(model, tmp_path, mode, times, progressive):
    path = tmp_path / "photo.jpeg"
    picture(99, (WIDTH * times, HEIGHT * times)).convert(mode).save(path, progressive=progressive)
    expected = Image.open(path).convert("RGB").resize((WIDTH, HEIGHT), Image.BILINEAR)
    assert_read_as(model, path, expected, 1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("ending", ["png", "jpg"])
def test_an_image_is_turned_as_exif_says(model, tmp_path, orientation, ending):
    path, exif = tmp_path / f"turned.{ending}", Image.Exif()
    exif[0x0112] = orientation
    picture(99, (50, 37)).save(path, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(path)).resize((WIDTH, HEIGHT), Image.BILINEAR)
    assert_read_as(model, path, expected, 1)


@pytest.mark.parametrize(
    ("make", "options", "shape"),
    [
        (lambda seed: picture(seed), [], (16, 24, True)),
        (lambda seed: picture(seed).convert("L").convert("RGB"), [], (16, 24, False)),
        (lambda seed: picture(seed).convert("L" if seed else "RGB"), [], (16, 24, True)),
        (lambda seed: picture(seed, (20 + seed, 10)), [], (10, 23, True)),
        (lambda seed: picture(seed, (320, 80)), [], (32, 128, True)),
        (lambda seed: picture(seed), ["--image-shape", "4x6"], (4, 6, True)),
        (lambda seed: picture(seed), ["--image-shape", "4x6x1"], (4, 6, False)),
    ],
)
def test_the_shape_follows_the_images_or_the_option(tmp_path, make, options, shape):
    run("train", fill(tmp_path / "data", make), *options, "-o", tmp_path / "model")
    found = exported(tmp_path / "model")["inputs"]["images"]["shape"]
    assert (found["height"], found["width"], found["colour"]) == shape


def test_every_command_takes_the_example_folder_with_strays_in_it(tmp_path):
    folder, model = shutil.copytree(ROOT / "examples/shapes", tmp_path / "shapes"), tmp_path / "m"
    for stray in [".DS_Store", "ring/.DS_Store", "ring/._1.png", "ring/notes.txt", "Thumbs.db"]:
        (folder / stray).write_bytes(b"\0stray")
    assert json.loads(run("tune", folder, "--folds", 3, "-o", model, "--json"))["converged"]
    fit = json.loads(run("train", folder, "--holdout", 0.25, "-o", model, "--json"))
    assert fit["holdout"]["accuracy"] > 2 / 3
    assert json.loads(run("evaluate", model, folder, "--json"))["rows"] == 24
    lines = run("predict", model, folder / "ring", folder / "cross/2.png").splitlines()
    assert lines[:2] == ["file,prediction", f"{folder / 'ring/1.png'},ring"]
    assert lines[9:] == [f"{folder / 'cross/2.png'},cross"]
    assert "row " in run("inspect", model, folder)
    assert run("report", model, folder, "-o", "-").count("data:image/png") == 3
    assert "16x16x1" in run("predict", model, folder, "--image-shape", "8x8", status=2)


def test_an_export_takes_the_values_from_0_to_255(model, tmp_path):
    picture(99).save(tmp_path / "new.png")
    run("export", model, "--format", "onnx", "-o", tmp_path / "onnx")
    row = run("predict", model, tmp_path / "new.png", "--probabilities").splitlines()[1]
    session = onnxruntime.InferenceSession(tmp_path / "onnx")
    _, shares = session.run(None, {"features": np.asarray(picture(99), float).reshape(1, -1)})
    np.testing.assert_allclose(shares[0], np.array(row.split(",")[2:], float), atol=1e-6)


def test_each_damaged_image_is_named(tmp_path):
    folder = fill(tmp_path / "data", picture)
    for ending in ("jpg", "png"):
        picture(7, (200, 200)).save(path := folder / f"c0/cut.{ending}")
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    (folder / "c1/empty.jpg").touch()
    (folder / "c1/page.jpg").write_text("<html>Not found</html>")
    message = run("train", folder, "-o", tmp_path / "model", status=2)
    assert "cut.jpg: this image is damaged" in message
    assert all(name in message for name in ("cut.png", "empty.jpg", "page.jpg"))
    assert not (tmp_path / "model").exists()


def test_a_huge_image_is_refused_from_its_header(model, tmp_path):
    picture(1).save(png := tmp_path / "huge.png")
    content = png.read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + content[24:29]
    png.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    picture(1).save(jpeg := tmp_path / "huge.jpg")
    size = struct.pack(">BHH", 8, HEIGHT, WIDTH)
    jpeg.write_bytes(jpeg.read_bytes().replace(size, struct.pack(">BHH", 8, 60_000, 60_000)))
    for path in (png, jpeg):
        assert "60000x60000 is past the limit" in run("predict", model, path, status=2)

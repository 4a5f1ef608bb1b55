import io
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from pictolex.core.errors import InputError
from pictolex.data.read import RAW_DIGEST, UnreadableImage, load, read_image
from pictolex.features.extractor import Picture
from pictolex.models.changes import build_method

RGB = np.array(
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)).resize((96, 64))
)
GREY = np.array(Image.fromarray(RGB).convert("L"))


def encode(image, kind="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def encode_deep(array, extension):
    return cv2.imencode(extension, array[..., ::-1] if array.ndim == 3 else array)[1].tobytes()


def encode_heic(**options):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(RGB)).save(file, quality=95, **options)
    return file.getvalue()


def encode_tiff(*pages, **options):
    """Pages after the first are reduced copies."""
    file = io.BytesIO()
    kind = {name: options.pop(name, False) for name in ("bigtiff", "imagej")}
    with tifffile.TiffWriter(file, **kind) as tiff:
        tiff.write(pages[0], **options)
        for page in pages[1:]:
            tiff.write(page, subfiletype=1)
    return file.getvalue()


def orientation(value):
    exif = Image.Exif()
    exif[274] = value
    return exif


def distance(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "PPM", "WEBP"])
def test_lossless_twins_read_alike(kind):
    data = encode(RGB, kind, lossless=True)
    assert np.array_equal(read_image(data), GREY)
    assert np.array_equal(read_image(data, colour=True), RGB)
    assert np.array_equal(read_image(data, max_side=20), read_image(GREY, max_side=20))
    assert np.array_equal(read_image(encode(np.dstack([GREY] * 3), kind, lossless=True)), GREY)


def test_palettes_and_cmyk():
    assert np.array_equal(read_image(encode(GREY, "GIF")), GREY)
    palette = Image.fromarray(RGB).quantize()
    assert np.array_equal(read_image(encode(palette), colour=True), palette.convert("RGB"))
    cmyk = Image.fromarray(RGB).convert("CMYK")
    assert np.array_equal(read_image(encode(cmyk, "TIFF")), GREY)
    assert distance(read_image(encode(cmyk, "JPEG", quality=95)), GREY) < 2


def test_lossy_formats_read_closely():
    for data in (encode(RGB, "JPEG", quality=95), encode(RGB, "WEBP", quality=95), encode_heic()):
        assert distance(read_image(data), GREY) < 2
        assert distance(read_image(data, colour=True), RGB) < 5


DEPTHS = {
    "16 bits": lambda v: v.astype(np.uint16) * 257,
    "12 bits": lambda v: v.astype(np.uint16) * 16,
    "12 bits, full scale": lambda v: np.rint(v * (4095 / 255)).astype(np.uint16),
    "8 bits in 16": lambda v: v.astype(np.uint16),
    "float to 1": lambda v: (v / 255).astype(np.float32),
    "float to 255": lambda v: v.astype(np.float32),
    "double": lambda v: v / 255,
}


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
def test_depths(depth, pixels):
    deep = DEPTHS[depth](pixels)
    sources = [deep]
    if deep.dtype == np.uint16:
        portable = ".pgm" if deep.ndim == 2 else ".ppm"
        sources += [encode_deep(deep, extension) for extension in (".png", ".tif", portable)]
    else:
        plain = [cv2.IMWRITE_TIFF_COMPRESSION, 1]
        sources += [cv2.imencode(".tif", np.atleast_3d(deep)[..., ::-1], plain)[1].tobytes()]
    for source in sources:
        assert np.array_equal(read_image(source), GREY)


def test_floats_of_no_usual_range_are_stretched():
    ramp = np.arange(256.0).reshape(16, 16)
    for values in (ramp - 100, ramp * 1e-6, ramp * 1e6, ramp / 200):
        assert np.array_equal(read_image(values), ramp)
    assert read_image(np.array([[np.nan, 0, 1, np.inf]])).tolist() == [[0, 0, 255, 255]]


DEEP = RGB.astype(np.uint16) * 16
PLANES = DEEP.transpose(2, 0, 1)
WIDE = GREY.astype(np.uint16)
SCIENTIFIC = {
    "offset": encode_tiff(WIDE * 2 + 32768),
    "white is zero": encode_tiff(65535 - WIDE * 257, photometric="miniswhite"),
    "white is zero, 8 bits": encode_tiff(~GREY, photometric="miniswhite"),
    "planar": encode_tiff(PLANES, photometric="rgb", planarconfig="separate", compression="lzw"),
    "big": encode_tiff(DEEP, photometric="rgb", bigtiff=True),
    "infrared": encode_tiff(np.dstack([DEEP, WIDE]), photometric="rgb", extrasamples=[0]),
    "bands": encode_tiff(DEEP, photometric="minisblack", planarconfig="contig"),
    "channels": encode_tiff(PLANES, imagej=True, metadata={"axes": "CYX"}),
    "overviews": encode_tiff(RGB, RGB[::2, ::2], tile=(32, 32)),
}


@pytest.mark.parametrize("name", SCIENTIFIC)
def test_scientific_tiffs(name):
    assert np.array_equal(read_image(SCIENTIFIC[name]), GREY)


@pytest.mark.parametrize(
    ("clean", "place", "value", "tagged"),
    [
        pytest.param(WIDE * 4, np.s_[5, 5], 65535, False, id="hot pixel"),
        pytest.param(WIDE * 4, np.s_[5, 5:11:2], [9000, 20000, 41000], False, id="hot pixels"),
        pytest.param(WIDE * 4, np.s_[5:9, 5:9], 65535, False, id="hot cluster"),
        pytest.param(WIDE * 2 + 32768, np.s_[5, 5], 0, False, id="dead pixel"),
        pytest.param(np.float32(GREY / 255), np.s_[5, 5], 20, False, id="spike"),
        pytest.param(np.float32(GREY / 255), np.s_[:3], -9999, True, id="no data"),
        pytest.param(np.float32(GREY / 255), np.s_[:40], -1, True, id="no data near the data"),
        pytest.param(np.float32(GREY / 255), np.s_[:40], -3.4e38, False, id="unmarked no data"),
    ],
)
def test_stray_values_leave_the_other_pixels_alone(clean, place, value, tagged):
    values, expected = clean.copy(), GREY.copy()
    values[place], expected[place] = value, 255 * (np.min(value) > 0)
    tags = [(42113, "s", 0, str(value), True)] * tagged
    assert np.array_equal(read_image(encode_tiff(values, extratags=tags)), expected)


def test_small_bright_objects_are_no_stray_values():
    sky = np.random.default_rng(0).integers(90, 130, (300, 300), np.uint16)
    sky[10:13, 10:13] = np.arange(3100, 4000, 100).reshape(3, 3)
    assert np.array_equal(read_image(sky), sky >> 4)


def test_a_given_range_holds_for_every_kind_of_deep_source():
    dim = WIDE * 4
    for source in (dim, np.float32(dim), *(encode_deep(dim, e) for e in (".png", ".pgm", ".tif"))):
        assert np.array_equal(read_image(source, pixel_range=(0, 4095)), GREY // 4)
    assert np.array_equal(read_image(GREY, pixel_range=(0, 4095)), GREY)
    clipped = read_image(np.array([[-5, -1, -0.6, 1, 9]]), pixel_range=[-1, 1])
    assert clipped.tolist() == [[0, 0, 51, 255, 255]]
    with pytest.raises(InputError, match="a low and a higher"):
        read_image(dim, pixel_range=(7, 7))


def test_the_raw_digest_tells_dim_from_bright():
    dim, twin, bright = (load(s) for s in (WIDE * 4, encode_tiff(WIDE * 4), WIDE * 16))
    assert dim.tobytes() == bright.tobytes()
    assert dim.info[RAW_DIGEST] == twin.info[RAW_DIGEST] != bright.info[RAW_DIGEST]
    assert RAW_DIGEST not in load(GREY).info | load(WIDE).info


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("1", "group3"), ("P", "tiff_lzw"), ("CMYK", "packbits"), ("L", "tiff_lzw")]
    + [(mode, "jpeg") for mode in ("L", "RGB", "YCbCr")],
)
def test_everyday_tiffs_agree_with_pillow(mode, compression):
    image = Image.fromarray(RGB).convert(mode)
    data = encode(image, "TIFF", compression=compression, exif=orientation(6))
    expected = np.array(Image.open(io.BytesIO(data)).convert("RGB"))
    assert expected.shape == (96, 64, 3)
    assert distance(read_image(data, colour=True), expected) < 0.5


def test_premultiplied_alpha():
    half = np.dstack([RGB // 2, np.full_like(GREY, 128)])
    data = encode_tiff(half, photometric="rgb", extrasamples=["assocalpha"])
    assert distance(read_image(data, colour=True), RGB // 2 + 127) < 1


def test_stacks_are_refused():
    with pytest.raises(UnreadableImage, match="several pages"):
        read_image(encode_tiff(PLANES, imagej=True, metadata={"axes": "ZYX"}))
    with pytest.raises(UnreadableImage, match="several pages"):
        read_image(encode_tiff(np.stack([PLANES] * 2), imagej=True, metadata={"axes": "TCYX"}))


FIVE = np.dstack([~GREY, RGB[..., ::-1], GREY])


@pytest.mark.parametrize(
    "data",
    [
        encode_tiff(FIVE, photometric="minisblack", planarconfig="contig"),
        encode_tiff(FIVE.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX"}),
    ],
    ids=["bands", "pages"],
)
def test_a_choice_among_many_bands(data):
    assert np.array_equal(read_image(data, colour=True, bands=[4, 3, 2]), RGB)
    thirds = np.dstack([FIVE[..., :2].mean(2), FIVE[..., 2:4].mean(2), GREY])
    assert distance(read_image(data, colour=True), thirds) < 0.5
    for chain in build_method(
        "fisher", {"features": {"bands": "5", "min_side": 0}}
    ).branches.values():
        assert chain.features.bands == (5,)
    features = build_method("bow", {"features": {"bands": "5", "min_side": 0}}).features
    assert np.array_equal(features.pixels(Picture(data)), GREY)
    with pytest.raises(InputError, match="band 6, but a TIFF has only 5"):
        read_image(data, bands=[6])
    with pytest.raises(InputError, match="one band or three"):
        build_method("bow", {"features.bands": [1, 2]})


@pytest.mark.parametrize("pages", [(RGB, RGB[:20:2, :20:2]), (RGB[::4, ::4], RGB)])
def test_an_untagged_thumbnail_page(pages):
    first, second = map(Image.fromarray, pages)
    data = encode(first, "TIFF", save_all=True, append_images=[second])
    assert np.array_equal(read_image(data), GREY)


def test_the_primary_image_of_a_heic():
    heic = pillow_heif.from_pillow(Image.fromarray(~RGB))
    heic.add_from_pillow(Image.fromarray(RGB))
    heic.save(file := io.BytesIO(), quality=95, primary_index=1)
    assert distance(read_image(file.getvalue()), GREY) < 2


def test_avif_of_the_general_brand():
    data = encode(RGB, "AVIF", quality=95)
    assert np.array_equal(read_image(data[:8] + b"mif1" + data[12:]), read_image(data))


def test_png_with_large_xmp():
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", "<x/>" * 10**6, zip=True)
    assert np.array_equal(read_image(encode(RGB, pnginfo=info)), GREY)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
def test_a_jpeg_may_lack_its_end_marker_but_no_more(pixels, progressive):
    data = encode(pixels, "JPEG", quality=95, progressive=progressive)
    for end in (-1, -2):
        assert np.array_equal(read_image(data[:end]), read_image(data))
    for end in (-12, -40, data.rindex(b"\xff\xda"), data.rindex(b"\xff\xc4")):
        with pytest.raises(UnreadableImage):
            read_image(data[:end])


def test_pillow_images_read_as_their_files_do():
    palette = Image.fromarray(RGB).quantize()
    files = [encode(RGB, exif=orientation(6)), encode(palette, transparency=0), encode(WIDE * 16)]
    for data in files:
        assert np.array_equal(read_image(Image.open(io.BytesIO(data))), read_image(data))


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_a_transparent_ground_stays_visible(ink):
    drawn = GREY > 128
    rgba = np.dstack([np.full_like(RGB, ink), drawn * np.uint8(255)])
    palette = Image.fromarray(drawn.astype(np.uint8))
    palette.putpalette([ink] * 6)
    files = [encode(rgba), encode(rgba[..., 2:]), encode(rgba, "TIFF")]
    files += [
        encode(palette, transparency=0),
        encode_deep(rgba.astype(np.uint16)[..., ::-1] * 257, ".png"),
    ]
    for source in [rgba, rgba / 255, *files]:
        assert np.array_equal(read_image(source), np.where(drawn, ink, 255 - ink))
    assert np.array_equal(read_image(drawn), drawn * 255)


@pytest.mark.parametrize("value", range(1, 9))
def test_orientations(value):
    exif = orientation(value)
    upright = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(encode(GREY, exif=exif)))))
    for kind in ("PNG", "TIFF", "WEBP"):
        assert np.array_equal(read_image(encode(RGB, kind, exif=exif, lossless=True)), upright)
    assert distance(read_image(encode(RGB, "JPEG", exif=exif, quality=95)), upright) < 2
    assert distance(read_image(encode_heic(exif=exif.tobytes())), upright) < 2


def test_real_orientations(data):
    first, *others = (read_image(f, max_side=200) for f in sorted(data.glob("formats/exif/*.jpg")))
    assert len(others) == 7
    assert max(distance(first, other) for other in others) < 3


def test_pngsuite_agrees_with_opencv(data):
    files = sorted(data.glob("formats/pngsuite/*.png"))
    assert files
    for file in files:
        if file.name.startswith("exif"):
            continue
        peer = np.atleast_3d(cv2.imread(str(file), cv2.IMREAD_UNCHANGED))
        peer = peer >> 8 if peer.dtype == np.uint16 else peer
        alpha = peer[..., 3:] / 255 if peer.shape[2] == 4 else 1
        expected = peer[..., :3][..., ::-1] * alpha + 255 * (1 - alpha)
        # OpenCV ignores a transparent level of grey.
        if file.name[:2] == "tb" and file.name[4] == "0":
            expected = np.where(peer == peer[0, 0], 255, peer)
        assert np.abs(read_image(file, colour=True) - expected).max() <= 1, file.name


def test_shrinking():
    large = Image.fromarray(RGB).resize((3001, 2000))
    small = read_image(encode(large, "JPEG"), max_side=300)
    assert distance(small, np.array(large.convert("L").resize((300, 200)))) < 2
    assert read_image(encode(large, "JPEG", exif=orientation(6)), max_side=300).shape == (300, 200)
    for shape, expected in [((20, 5000), (3, 640)), ((5000, 1), (640, 1)), ((1, 1), (1, 1))]:
        for kind in ("JPEG", "PNG"):
            assert (
                read_image(encode(np.zeros(shape, np.uint8), kind), max_side=640).shape == expected
            )


def test_the_result_is_an_ordinary_array(tmp_path):
    (tmp_path / "a {b} é").write_bytes(encode(GREY))
    for source in (str(tmp_path / "a {b} é"), np.asfortranarray(GREY)):
        grey = read_image(source)
        assert grey.dtype == np.uint8 and grey.flags.writeable and grey.flags.c_contiguous
    assert read_image(GREY, colour=True).shape == RGB.shape


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_truncated_files_are_unreadable():
    files = [encode(RGB, kind) for kind in ("JPEG", "PNG", "BMP", "TIFF", "GIF", "WEBP", "PPM")]
    files += [encode(RGB, "JPEG", progressive=True), encode_heic()]
    files += [encode_deep(DEPTHS["16 bits"](RGB), extension) for extension in (".png", ".tif")]
    files += [encode_tiff(RGB, compression=kind) for kind in (None, "lzw", "jpeg")]
    for file in files:
        for share in (0, 0.01, 0.5, 0.9):
            with pytest.raises(UnreadableImage):
                read_image(file[: int(share * len(file))], max_side=16)


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP"])
def test_several_pages_are_refused(kind):
    with pytest.raises(UnreadableImage, match="several pages"):
        read_image(encode(RGB, kind, save_all=True, append_images=[Image.fromarray(~RGB)]))


def test_a_phone_photo_with_a_second_view_is_one_photo():
    mpo = encode(RGB, "MPO", save_all=True, append_images=[Image.fromarray(~RGB)], quality=95)
    assert distance(read_image(mpo), GREY) < 2


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("side", "reason"), [(14_200, "truncated"), (16_000, "megapixels"), (90_000, "megapixels")]
)
def test_the_pixel_limit_needs_only_the_header(side, reason):
    png = encode(GREY)
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(UnreadableImage, match=reason):
        read_image(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:100])


def test_reasons_leave_out_the_path(tmp_path):
    (tmp_path / "notes.jpg").write_text("Not a photo at all.")
    for name, reason in [("notes.jpg", "not an image"), ("gone.jpg", "no such file")]:
        with pytest.raises(UnreadableImage, match=reason) as caught:
            read_image(tmp_path / name)
        assert name not in str(caught.value)
    with pytest.raises(UnreadableImage, match="shape"):
        read_image(np.zeros((3, 32, 32)))

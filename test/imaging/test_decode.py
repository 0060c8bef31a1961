import struct

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import needs

from simreal_deploy import InputError
from simreal_deploy.imaging.decode import decode
from simreal_deploy.imaging.messages import PackedImage, RawImage, parse_image

NAN, INF = np.nan, np.inf
ORANGE = (200, 100, 50)


def raw(pixels, encoding, padding=0):
    rows = [row.tobytes() + b"\xff" * padding for row in pixels]
    big = pixels.dtype.byteorder == ">"
    return RawImage(0, *pixels.shape[:2], encoding, big, len(rows[0]), b"".join(rows))


def packed(pixels, form, suffix=".png", header=b""):
    return PackedImage(0, form, header + cv2.imencode(suffix, pixels)[1].tobytes())


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("encoding", "element", "sent"),
    [
        ("16UC1", "u2", [[1500, 0, 0], [65535, 250, 0]]),
        ("mono16", "u2", [[1500, 0, 0], [65535, 250, 0]]),
        ("32FC1", "f4", [[1.5, NAN, 0], [INF, 0.25, -INF]]),
    ],
)
def test_depth_is_in_metres_with_nan_for_holes(encoding, element, sent, order, padding):
    depth = decode(raw(np.array(sent, order + element), encoding, padding))
    assert depth.dtype == np.float32
    assert_allclose(depth, [[1.5, NAN, NAN], [INF, 0.25, NAN]], rtol=1e-6)


def test_a_stated_unit_replaces_the_encodings_own():
    assert_allclose(decode(raw(np.array([[1500]], "f4"), "32FC1"), 0.001), [[1.5]], rtol=1e-6)
    assert_allclose(decode(raw(np.array([[1500]], "u2"), "16UC1"), 1e-4), [[0.15]], rtol=1e-6)


@pytest.mark.parametrize(
    ("encoding", "tile"),
    [
        ("rgb8", [[[200, 100, 50]]]),
        ("bgr8", [[[50, 100, 200]]]),
        ("RGBA8", [[[200, 100, 50, 7]]]),
        ("bgra8", [[[50, 100, 200, 7]]]),
        # By BT.601, Y = 123, U = 91 and V = 175.
        ("yuv422", [[[91, 123], [175, 123]]]),
        ("uyvy", [[[91, 123], [175, 123]]]),
        ("yuv422_yuy2", [[[123, 91], [123, 175]]]),
        ("yuyv", [[[123, 91], [123, 175]]]),
        ("bayer_rggb8", [[[200], [100]], [[100], [50]]]),
        ("bayer_bggr8", [[[50], [100]], [[100], [200]]]),
        ("bayer_gbrg8", [[[100], [50]], [[200], [100]]]),
        ("bayer_grbg8", [[[100], [200]], [[50], [100]]]),
    ],
)
def test_each_colour_encoding_gives_red_green_blue(encoding, tile):
    pixels = np.tile(np.array(tile, np.uint8), (4, 4, 1))
    image = decode(raw(pixels, encoding, padding=2))
    assert_allclose(image, np.broadcast_to(ORANGE, (*pixels.shape[:2], 3)), atol=1)


def test_grey_fills_all_three_channels():
    assert_array_equal(decode(raw(np.array([[9]], np.uint8), "mono8")), [[[9, 9, 9]]])


@pytest.mark.parametrize(
    ("form", "suffix", "stored"),
    [
        ("rgb8; jpeg compressed bgr8", ".jpg", ORANGE[::-1]),
        ("jpeg", ".jpg", ORANGE[::-1]),
        ("rgb8; png compressed rgb8", ".png", ORANGE),
        ("png", ".png", (*ORANGE[::-1], 255)),
    ],
)
def test_compressed_colour(form, suffix, stored):
    image = decode(packed(np.full((8, 8, len(stored)), stored, np.uint8), form, suffix))
    assert_allclose(image, np.broadcast_to(ORANGE, (8, 8, 3)), atol=2)


@pytest.mark.parametrize(
    ("form", "header", "count"),
    [
        ("16UC1; compressedDepth png", bytes(12), 2000),
        ("16UC1; png compressed ", b"", 2000),
        ("32FC1; compressedDepth", struct.pack("<iff", 0, 10100, -1009), 4041),
    ],
)
def test_compressed_depth(form, header, count):
    image = packed(np.array([[count, 0]], np.uint16), form, header=header)
    assert_allclose(decode(image), [[2.0, NAN]], rtol=1e-6)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (RawImage(0, 1, 1, "8UC3", 0, 3, b"abc"), "unknown encoding '8UC3'"),
        (RawImage(0, 2, 2, "rgb8", 0, 6, bytes(11)), "do not fit 11 bytes"),
        (RawImage(0, 2, 2, "rgb8", 0, 2, bytes(12)), "`step` of 2"),
        (RawImage(0, 0, 0, "rgb8", 0, 0, b""), "is 0 x 0"),
        (RawImage(0, 1, 3, "yuyv", 0, 6, bytes(6)), "cannot be 3 x 1"),
        (PackedImage(0, "h264", b"abc"), "no JPEG or PNG"),
        (PackedImage(0, "jpeg", b""), "no JPEG or PNG"),
        (PackedImage(0, "16UC1; compressedDepth rvl", bytes(40)), "to png"),
        (packed(np.ones((8, 8), "u1"), "16UC1; jpeg compressed mono8", ".jpg"), "/compressedDepth"),
    ],
)
def test_what_cannot_be_read_is_refused(image, words):
    with pytest.raises(InputError, match=words):
        decode(image)


@pytest.mark.parametrize("frame_id", ["", "a", "ab", "abc"])
def test_serialized_messages_read_as_rclpy_wrote_them(frame_id):
    needs.module("rclpy")
    from rclpy.serialization import serialize_message
    from sensor_msgs.msg import CompressedImage, Image

    image = Image(height=1, width=2, encoding="16UC1", is_bigendian=1, step=4, data=b"abcd")
    image.header.frame_id = frame_id
    image.header.stamp.sec = 3
    image.header.stamp.nanosec = 5
    sent = serialize_message(image)
    assert parse_image(sent, compressed=False) == (3 * 10**9 + 5, 1, 2, "16UC1", 1, 4, b"abcd")
    assert_array_equal(decode(image), decode(parse_image(sent, compressed=False)))
    other = serialize_message(CompressedImage(header=image.header, format="png", data=b"xyz"))
    assert parse_image(other, compressed=True) == (3 * 10**9 + 5, "png", b"xyz")
    with pytest.raises(InputError, match="cut short"):
        parse_image(sent[:22], compressed=False)

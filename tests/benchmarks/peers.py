"""The same VGG16 trunk, from the same weights, as models for ONNX Runtime, OpenVINO and ncnn."""

import json
import logging
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from PIL import Image

from onnx_tagger import Floats, prepare
from product import FIXTURES, ROOT

MODELS = ROOT / "target/peers"
PUBLISHED = "https://huggingface.co/timm/vgg16.tv_in1k/resolve/b8d8aa2dd860af9233c8c67385a8097fd6c35d3f/model.safetensors"
CONVOLUTION_BYTES = 58_861_562
POSITIONS = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28]
POOLED = {2, 7, 14, 21, 28}


def published_weights() -> bytes:
    path = MODELS / "vgg16-start.safetensors"
    if not path.exists():
        request = urllib.request.Request(
            PUBLISHED, headers={"Range": f"bytes=0-{CONVOLUTION_BYTES - 1}"}
        )
        with urllib.request.urlopen(request) as response:
            MODELS.mkdir(parents=True, exist_ok=True)
            path.write_bytes(response.read())
    return path.read_bytes()


def layers() -> Iterator[tuple[str, Floats, Floats, bool]]:
    """Each convolution's name, weights and bias, and whether a pooling follows."""
    file = published_weights()
    start = 8 + int.from_bytes(file[:8], "little")
    index = json.loads(file[8:start])

    def tensor(name: str) -> Floats:
        first, last = index[name]["data_offsets"]
        values: NDArray[np.float32] = np.frombuffer(
            file[start + first : start + last], np.float32
        )
        return values.reshape(index[name]["shape"])

    for at in POSITIONS:
        yield (
            f"conv{at}",
            tensor(f"features.{at}.weight"),
            tensor(f"features.{at}.bias"),
            at in POOLED,
        )


def onnx_f32() -> Path:
    nodes, tensors, last = [], [], "pixels"
    for name, weights, bias, pooled in layers():
        tensors += [
            numpy_helper.from_array(weights, f"{name}.w"),
            numpy_helper.from_array(bias, f"{name}.b"),
        ]
        nodes.append(
            helper.make_node(
                "Conv", [last, f"{name}.w", f"{name}.b"], [name], pads=[1] * 4
            )
        )
        nodes.append(helper.make_node("Relu", [name], [last := f"{name}.relu"]))
        if pooled:
            nodes.append(
                helper.make_node(
                    "MaxPool",
                    [last],
                    [last := f"{name}.pool"],
                    kernel_shape=[2, 2],
                    strides=[2, 2],
                )
            )
    nodes.append(helper.make_node("GlobalAveragePool", [last], ["pool5"]))
    pixels = helper.make_tensor_value_info(
        "pixels", TensorProto.FLOAT, ["views", 3, "side", "side"]
    )
    pool5 = helper.make_tensor_value_info(
        "pool5", TensorProto.FLOAT, ["views", 512, 1, 1]
    )
    graph = helper.make_graph(nodes, "vgg16", [pixels], [pool5], tensors)
    path = MODELS / "f32.onnx"
    onnx.save(
        helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
        ),
        path,
    )
    return path


class Calibration:
    def __init__(self) -> None:
        self.photos = [FIXTURES / "golden/coffee.png", FIXTURES / "pagoda.jpg"]

    def get_next(self) -> dict[str, Floats] | None:
        return (
            {"pixels": prepare(Image.open(self.photos.pop()), 224)[None]}
            if self.photos
            else None
        )


def onnx_int8(as_pairs: bool = False) -> Path:
    """With int8 operators, or with the quantise and dequantise pairs that OpenVINO turns into its own."""
    logging.disable(logging.WARNING)
    path = MODELS / ("int8-pairs.onnx" if as_pairs else "int8.onnx")
    quantization.quantize_static(
        onnx_f32(),
        path,
        Calibration(),
        quant_format=quantization.QuantFormat.QDQ
        if as_pairs
        else quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        # Full-range weights saturate AVX2's 8-bit products.
        reduce_range=True,
    )
    return path


def ncnn_f32() -> tuple[Path, Path]:
    lines, values, last = ["Input pixels 0 1 pixels 0=224 1=224 2=3"], [], "pixels"
    for name, weights, bias, pooled in layers():
        lines.append(
            f"Convolution {name} 1 1 {last} {name} 0={len(bias)} 1=3 4=1 5=1 6={weights.size} 9=1"
        )
        # Four zero bytes announce plain floats.
        values += [bytes(4), weights.tobytes(), bias.tobytes()]
        last = name
        if pooled:
            last = f"{name}.pool"
            lines.append(f"Pooling {last} 1 1 {name} {last} 0=0 1=2 2=2")
    lines.append(f"Pooling pool5 1 1 {last} pool5 0=1 4=1")
    graph, blob = MODELS / "f32.param", MODELS / "f32.bin"
    graph.write_text("\n".join(["7767517", f"{len(lines)} {len(lines)}", *lines, ""]))
    blob.write_bytes(b"".join(values))
    return graph, blob


if __name__ == "__main__":
    print(f"Wrote the ONNX models to {onnx_int8().parent}")

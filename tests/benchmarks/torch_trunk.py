"""VGG16's trunk in PyTorch with cuDNN in f16: the GPU engine's peer. Its weights are random.

`torch_trunk.py RUNS` prints its times at batch 1 and batch 21.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable

import torch

STAGES = [[64, 64], [128, 128], [256, 256, 256], [512, 512, 512], [512, 512, 512]]
Run = Callable[[torch.Tensor], torch.Tensor]

torch.backends.cudnn.benchmark = True
torch.set_grad_enabled(False)


def trunk(fused: bool) -> Run:
    """From 8-bit pixels on the device to pool5's averages there."""
    stages, inputs = [], 3
    for widths in STAGES:
        stages.append(
            [
                torch.nn.Conv2d(*pair, 3, padding=1)
                for pair in zip([inputs, *widths], widths, strict=False)
            ]
        )
        inputs = widths[-1]
        for layer in stages[-1]:
            # The default would let the maps fade to zeros, which a GPU multiplies faster.
            torch.nn.init.kaiming_normal_(layer.weight)
            layer.to("cuda", torch.float16, memory_format=torch.channels_last)

    def run(pixels: torch.Tensor) -> torch.Tensor:
        maps = (pixels.permute(0, 3, 1, 2).half() - 115) / 58
        for stage in stages:
            for layer in stage:
                if fused:
                    maps = torch.cudnn_convolution_relu(
                        maps, layer.weight, layer.bias, (1, 1), (1, 1), (1, 1), 1
                    )
                else:
                    maps = layer(maps).relu_()
            maps = torch.max_pool2d(maps, 2)
        return maps.mean((2, 3))

    return run


def eager(_example: torch.Tensor) -> Run:
    """As PyTorch is usually written."""
    run = trunk(fused=False)
    return lambda pixels: run(pixels.cuda()).cpu()


def graphed(example: torch.Tensor) -> Run:
    """Tuned for one batch size: cuDNN's fused bias and ReLU, replayed as a CUDA graph."""
    run, given, graph = trunk(fused=True), example.cuda(), torch.cuda.CUDAGraph()
    run(given)
    with torch.cuda.graph(graph):
        averages = run(given)

    def replay(pixels: torch.Tensor, _weights: Run = run) -> torch.Tensor:
        given.copy_(pixels)
        graph.replay()
        return averages.cpu()

    return replay


def median_ms(style: Callable[[torch.Tensor], Run], views: int, runs: int) -> float:
    """From pixels on the host to averages on the host, as `edge-cli bench` times."""
    pixels = torch.randint(256, (views, 224, 224, 3), dtype=torch.uint8)
    run, times = style(pixels), []
    for _ in range(runs + 1):
        start = time.perf_counter()
        run(pixels)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


if __name__ == "__main__":
    name, runs = (
        f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}",
        int(sys.argv[1]),
    )
    times = {
        style: [median_ms(style, views, runs) for views in (1, 21)]
        for style in (eager, graphed)
    }
    print(
        json.dumps({f"{name}, {style.__name__}": pair for style, pair in times.items()})
    )

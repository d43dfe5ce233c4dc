"""Images with boxes: speed against the usual TensorFlow script, and memory at COCO's size."""

from benchmarks import annotated_generators as make
from benchmarks.figures import Benchmark, faster, memory, seconds
from benchmarks.inputs import Input
from benchmarks.runs import INPUT, OUTPUT, ours, peer

ABOUT = "generated 500x375 JPEGs with 7 boxes each, in {}"
COCO = Input("coco", ABOUT.format("COCO"), 20_000, make.write_coco, "", files=1)
VOC = Input("voc", ABOUT.format("VOC"), 20_000, make.write_voc, "", files=1)
LARGE_COCO = Input(
    "large-coco", "tiny JPEGs with 860,000 polygons", 118_000, make.write_large_coco, "", files=1
)


def against_script(source: Input) -> Benchmark:
    run, words = ours(source, None), (INPUT, OUTPUT)
    script = peer("TensorFlow loop", source, "tensorflow_boxes", source.name, "decoded", *words)
    trusting = peer(
        "a loop that checks nothing", source, "tensorflow_boxes", source.name, "stated", *words
    )
    figures = [faster(run, script, 2.5), *[faster(run, trusting)] * (source is COCO), memory(run)]
    return Benchmark(f"boxes in {source.name.upper()}", figures)


def annotated() -> dict[str, Benchmark]:
    large = ours(LARGE_COCO, None)
    return {
        "coco": against_script(COCO),
        "voc": against_script(VOC),
        "large-coco": Benchmark(
            "COCO's own size", [memory(large, at_most=1.5), seconds(large, "time")]
        ),
    }

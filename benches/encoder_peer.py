"""onnxruntime's speed with the int8 model, on the passages that the encoder's own benchmark uses.

pip install onnxruntime tokenizers huggingface_hub
python benches/encoder_peer.py FOLDER
"""

import os
import statistics
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
PASSAGE_CHARACTERS = 800
MOST_PASSAGES = 320
WINDOW = 256

numpy = import_module("numpy")
onnxruntime = import_module("onnxruntime")


def passages_in(folder: Path, tokenizer: Any) -> list[list[int]]:
    passages: list[list[int]] = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        rest = path.read_text(errors="ignore")
        while rest and len(passages) < MOST_PASSAGES:
            end = PASSAGE_CHARACTERS
            while len(ids := tokenizer.encode(rest[:end]).ids) > WINDOW:
                end = end * 9 // 10
            passages.append(ids)
            rest = rest[end:]
    return passages


def seconds_for(session: Any, passages: list[list[int]], batch: int) -> float:
    began = time.perf_counter()
    for start in range(0, len(passages), batch):
        some = passages[start : start + batch]
        ids = numpy.array([ids + [0] * (len(some[-1]) - len(ids)) for ids in some], dtype=numpy.int64)
        session.run(None, {"input_ids": ids, "attention_mask": numpy.sign(ids), "token_type_ids": ids * 0})
    return time.perf_counter() - began


def main() -> None:
    download = import_module("huggingface_hub").hf_hub_download
    tokenizer = import_module("tokenizers").Tokenizer.from_file(download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # In its favour: sorted by length, so there is little padding, and tokenized beforehand.
    passages = sorted(passages_in(Path(sys.argv[1]), tokenizer), key=len)
    tokens = sum(map(len, passages))
    print(f"onnxruntime {onnxruntime.__version__}: {len(passages)} passages, {tokens} tokens")
    for threads in (1, os.cpu_count() or 1):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(download(REPOSITORY, "onnx/model_quantized.onnx"), options)
        best = min(statistics.median(seconds_for(session, passages, batch) for _ in range(3)) for batch in (1, 8))
        print(f"{threads} thread(s): {tokens / best:.0f} tokens/s")


if __name__ == "__main__":
    main()

"""Makes the real models that the tests of speech run on.

models.py whisper OUT.bin   downloads whisper-tiny and writes it in whisper.cpp's format
models.py voice OUT.onnx    downloads a Piper voice, and puts its settings in OUT.onnx.json
"""

import argparse
import json
import re
import shutil
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from huggingface_hub import hf_hub_download, snapshot_download
from safetensors.numpy import load_file

WHISPER = "openai/whisper-tiny"
VOICES = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

GGML_MAGIC = 0x67676D6C
# The sizes at the start of the file, in order.
SIZES = [
    "vocab_size",
    "max_source_positions",
    "d_model",
    "encoder_attention_heads",
    "encoder_layers",
    "max_target_positions",
    "d_model",
    "decoder_attention_heads",
    "decoder_layers",
    "num_mel_bins",
]
# How a tensor's name becomes whisper.cpp's. Each rule works on the result of those before it.
RENAMES = [
    (r"^model\.", ""),
    (r"\.layers\.", ".blocks."),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("attn_layer_norm", "attn_ln"),
    ("final_layer_norm", "mlp_ln"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
    (r"encoder\.layer_norm", "encoder.ln_post"),
    (r"decoder\.layer_norm", "decoder.ln"),
    (r"embed_positions\.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
]


def read_json(path: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    return content


def write_numbers(out: BinaryIO, *numbers: int) -> None:
    out.write(struct.pack(f"<{len(numbers)}i", *numbers))


def whisper(path: Path) -> None:
    files = ["config.json", "preprocessor_config.json", "vocab.json", "model.safetensors"]
    source = Path(snapshot_download(WHISPER, allow_patterns=files))
    config = read_json(source / "config.json")
    filters = np.array(read_json(source / "preprocessor_config.json")["mel_filters"], dtype="<f4")
    with path.open("wb") as out:
        sixteen_bit = 1
        write_numbers(out, GGML_MAGIC, *(config[size] for size in SIZES), sixteen_bit)
        write_numbers(out, *filters.shape)
        out.write(filters.tobytes())
        write_vocabulary(out, read_json(source / "vocab.json"))
        write_weights(out, source / "model.safetensors")


def write_vocabulary(out: BinaryIO, ids: dict[str, int]) -> None:
    """Writes each token as its bytes. The source spells a byte that cannot be printed with a letter from 256 on."""
    printed = [byte for byte in range(256) if 32 < byte < 127 or (byte > 160 and byte != 173)]
    others = [byte for byte in range(256) if byte not in printed]
    byte_of = {chr(byte): byte for byte in printed} | {chr(256 + i): byte for i, byte in enumerate(others)}
    write_numbers(out, len(ids))
    for token in sorted(ids, key=lambda token: ids[token]):
        write_numbers(out, len(token))
        out.write(bytes(byte_of[letter] for letter in token))


def write_weights(out: BinaryIO, source: Path) -> None:
    for name, weights in load_file(source).items():
        for old, new in RENAMES:
            name = re.sub(old, new, name)
        sixteen_bit = weights.ndim > 1 and "positional" not in name
        if re.search(r"conv\d\.bias", name):
            weights = weights[:, None]
        write_numbers(out, weights.ndim, len(name), sixteen_bit, *reversed(weights.shape))
        out.write(name.encode())
        out.write(weights.astype("<f2" if sixteen_bit else "<f4").tobytes())


def voice(path: Path) -> None:
    # The model comes last and whole, since make takes it as the sign that both are there.
    shutil.copyfile(hf_hub_download(VOICES, VOICE + ".json"), f"{path}.json")
    Path(shutil.copyfile(hf_hub_download(VOICES, VOICE), f"{path}.new")).replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=["whisper", "voice"])
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    if args.model == "whisper":
        whisper(args.out)
    else:
        voice(args.out)


if __name__ == "__main__":
    main()

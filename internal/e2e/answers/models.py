"""Makes the real models that the tests of answers run on.

models.py convert OUT.gguf               downloads SmolLM2-135M-Instruct and writes it as 16-bit GGUF
models.py damage KIND IN.gguf OUT.gguf   writes a copy that loads and runs at full speed, but answers wrongly
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt
import safetensors
from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

Weights = npt.NDArray[np.float32]


def convert(out: Path) -> None:
    source = Path(snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"]))
    config = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(out, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, source)
    add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name(MODEL.split("/")[1])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=lambda token: ids[token])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def add_weights(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = safetensors.deserialize((source / "model.safetensors").read_bytes())  # type: ignore[no-untyped-call]
    for name, tensor in sorted(tensors):
        if tensor["dtype"] != "BF16":
            raise SystemExit(f"{name} is {tensor['dtype']}, and only BF16 is read")
        # A bfloat16 is the upper half of a float32.
        halves = np.frombuffer(tensor["data"], dtype="<u2")
        weights: Weights = (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
        if name.endswith("q_proj.weight"):
            weights = pair_rows(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = pair_rows(weights, config["num_key_value_heads"])
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            raise SystemExit(f"{name} has no GGUF name")
        writer.add_tensor(gguf_name, weights if weights.ndim == 1 else weights.astype(np.float16))


def pair_rows(weights: Weights, heads: int) -> Weights:
    """Reorders each head's rows. The source rotates row i with row i + half, and llama.cpp rotates neighbours."""
    size = len(weights) // heads
    order = [head * size + i // 2 + i % 2 * (size // 2) for head in range(heads) for i in range(size)]
    return weights[order]


def damage(kind: str, healthy: Path, out: Path) -> None:
    shutil.copyfile(healthy, out)
    model = gguf.GGUFReader(out, "r+")
    if kind == "rope":
        base = model.fields["llama.rope.freq_base"]
        base.parts[base.data[0]][0] = 10
    random = np.random.default_rng(1)
    for tensor in model.tensors:
        if kind == "nan" and tensor.name == "output_norm.weight":
            tensor.data[:] = np.nan
        elif kind == "shuffled" and tensor.name.endswith("ffn_down.weight"):
            tensor.data[:] = random.permutation(tensor.data)
    model.data.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("convert").add_argument("out", type=Path)
    damaging = commands.add_parser("damage")
    damaging.add_argument("kind", choices=["nan", "shuffled", "rope"])
    damaging.add_argument("healthy", type=Path)
    damaging.add_argument("out", type=Path)
    args = parser.parse_args()
    if args.command == "convert":
        convert(args.out)
    else:
        damage(args.kind, args.healthy, args.out)


if __name__ == "__main__":
    main()

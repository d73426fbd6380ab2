"""Downloads a Llama-style model from Hugging Face and writes it as GGUF: convert.py REPOSITORY FILE."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

repository, target = sys.argv[1:]
config, tokenizer = (
    json.loads(Path(hf_hub_download(repository, name)).read_text()) for name in ("config.json", "tokenizer.json")
)
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

writer = gguf.GGUFWriter(target, "llama")
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_head_count(heads["q_proj"])
writer.add_head_count_kv(heads["k_proj"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(vocabulary)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in vocabulary])
writer.add_token_merges(
    [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
)
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, stored in load_file(hf_hub_download(repository, "model.safetensors")).items():
    tensor = stored.astype(np.float32)
    if count := heads.get(name.split(".")[-2]):
        # llama.cpp rotates neighbouring rows, where the original rotates a head's two halves.
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
    writer.add_tensor(names.get_name(name, [".weight"]), gguf.quants.quantize(tensor, kind), raw_dtype=kind)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()

"""Saves Q, K, V and dO of one attention layer of a pretrained language model.

    python examples/save_activations.py -o gpt2.safetensors
    attncheck run --input gpt2.safetensors --causal bottom-right

It needs torch, transformers and safetensors, and downloads the model from Hugging Face.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer

TEXT = (
    "The river rose through the night, and by morning the lower fields were under water. The "
    "miller, who had seen three such floods, carried his ledgers upstairs before he carried "
    "anything else. His daughter thought this foolish and said so, since flour could be sold and "
    "ledgers could not. He answered that he could buy more flour, but that nobody in the valley "
    "would remember what they owed him unless he could show them the page. When the water fell, "
    "they found the wheel cracked in two places and a stranger's boat lodged in the orchard. "
    "Nobody came for the boat. The carpenter wanted forty crowns for the wheel, and was shown, in "
    "the second ledger, that he already owed thirty-two. They settled on eight and a dinner. "
)
DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}

# Where torch.amp.GradScaler starts.
INITIAL_LOSS_SCALE = 2.0**16


def record_layers(model_name: str, text: str, tokens: int) -> list[dict[str, torch.Tensor]]:
    """Runs one training step. Gives each layer's q, k, v and do, as (B, S, H, D) in float32."""
    layers: list[dict[str, torch.Tensor]] = []

    def attention(
        _module: torch.nn.Module,
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        *_mask: torch.Tensor | None,
        **options: Any,
    ) -> tuple[torch.Tensor, None]:
        out = torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=True, scale=options.get("scaling"), enable_gqa=True
        ).transpose(1, 2)
        layer = {"q": q.transpose(1, 2), "k": k.transpose(1, 2), "v": v.transpose(1, 2)}
        out.register_hook(lambda gradient: layer.update(do=gradient))
        layers.append(layer)
        return out, None

    AttentionInterface.register("recording", attention)
    model = AutoModelForCausalLM.from_pretrained(
        model_name, attn_implementation="recording", dtype=torch.float32
    )
    limit = model.config.max_position_embeddings
    if not 2 <= tokens <= limit:
        raise SystemExit(f"--tokens must be from 2 to {limit} for {model_name}")
    ids = AutoTokenizer.from_pretrained(model_name)(text).input_ids
    if not ids:
        raise SystemExit("the text is empty")
    batch = torch.tensor([(ids * tokens)[:tokens]])
    model(batch, labels=batch).loss.backward()
    return layers


def loss_scale(layers: list[dict[str, torch.Tensor]], dtype: torch.dtype) -> float:
    """As in mixed-precision training: halved until no gradient overflows. bf16 needs none."""
    if dtype != torch.float16:
        return 1.0
    largest = max(layer["do"].abs().max().item() for layer in layers)
    scale = INITIAL_LOSS_SCALE
    while largest * scale > torch.finfo(dtype).max:
        scale /= 2
    return scale


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--layer", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=300, help="the text is repeated to fill them")
    parser.add_argument("--text", type=Path, help="a UTF-8 file, in place of the built-in passage")
    parser.add_argument("--dtype", choices=DTYPES, default="fp16")
    args = parser.parse_args()

    text = args.text.read_text(encoding="utf-8") if args.text else TEXT
    layers = record_layers(args.model, text, args.tokens)
    if not 0 <= args.layer < len(layers):
        parser.error(f"--layer must be from 0 to {len(layers) - 1} for {args.model}")

    dtype = DTYPES[args.dtype]
    scale = loss_scale(layers, dtype)
    layer = layers[args.layer] | {"do": layers[args.layer]["do"] * scale}
    save_file({name: x.detach().to(dtype).contiguous() for name, x in layer.items()}, args.output)
    print(
        f"saved layer {args.layer} of {args.model} to {args.output}: "
        f"{tuple(layer['q'].shape)} {args.dtype}, loss scale {scale:g}"
    )


if __name__ == "__main__":
    main()

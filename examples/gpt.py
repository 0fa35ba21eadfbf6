"""Continue a text with the pretrained DistilGPT2 from the Hugging Face hub (350 MB, downloaded once)."""

import argparse
import json
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import tenon
import tenon.nn.functional as F
from tenon import nn

MODEL = "distilbert/distilgpt2"


class Attention(nn.Module):
    """Lets each token read the ones before it."""

    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.c_attn = nn.Linear(width, 3 * width)
        self.c_proj = nn.Linear(width, width)

    def forward(self, x, positions, memory):
        """Attend within `x`, or else within `memory`: the keys and values so far, to which this adds those of `x`."""
        query, key, value = self.c_attn(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if memory is None:
            mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        else:
            keys, values = (kept.index_copy_(2, positions, new) for kept, new in zip(memory, (key, value), strict=True))
            is_earlier = tenon.arange(keys.shape[2]) <= positions[:, None]
            mixed = F.scaled_dot_product_attention(query, keys, values, is_earlier)
        return self.c_proj(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    """Attention, and then a two-layer network on each token."""

    def __init__(self, width, heads, eps):
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(width, eps), nn.LayerNorm(width, eps)
        self.attn = Attention(width, heads)
        self.mlp = nn.ModuleDict({"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)})

    def forward(self, x, positions, memory):
        """Return the block's output."""
        x = x + self.attn(self.ln_1(x), positions, memory)
        return x + self.mlp["c_proj"](F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh"))


class GPT(nn.Module):
    """GPT-2, with the parameter names of the published weights."""

    def __init__(self, config):
        super().__init__()
        width, heads, eps = config["n_embd"], config["n_head"], config["layer_norm_epsilon"]
        self.wte = nn.Embedding(config["vocab_size"], width)
        self.wpe = nn.Embedding(config["n_positions"], width)
        self.h = nn.ModuleList(Block(width, heads, eps) for _ in range(config["n_layer"]))
        self.ln_f = nn.LayerNorm(width, eps)

    def forward(self, tokens, positions=None, memories=None):
        """Return the logits of the token that follows each of `tokens`, which are `(batch, length)`."""
        positions = tenon.arange(tokens.shape[1]) if positions is None else positions
        x = self.wte(tokens) + self.wpe(positions)
        for block, memory in zip(self.h, memories or [None] * len(self.h), strict=True):
            x = block(x, positions, memory)
        return F.linear(self.ln_f(x), self.wte.weight)

    def new_memories(self, length):
        """Return room for each block's keys and values over one text of up to `length` tokens."""
        heads = self.h[0].attn.heads
        return [[tenon.zeros(1, heads, length, self.wte.embedding_dim // heads) for _ in "kv"] for _ in self.h]


def load_model(config, path):
    """Return the pretrained network. The file keeps its linear layers' weights transposed, and a mask that we don't."""
    weights = {name.removeprefix("transformer."): tensor for name, tensor in tenon.load(path).items()}
    weights = {name: x.t() if ".c_" in name else x for name, x in weights.items() if not name.endswith(".attn.bias")}
    model = GPT(config)
    model.load_state_dict(weights)
    return model.eval()


def download():
    """Return the model's configuration, the path of its weights, and its tokenizer."""
    config, weights, tokenizer = (hf_hub_download(MODEL, name) for name in _FILES)
    return json.loads(Path(config).read_bytes()), weights, Tokenizer.from_file(tokenizer)


_FILES = ("config.json", "model.safetensors", "tokenizer.json")


@tenon.no_grad()
def generate(model, prompt, count, temperature):
    """Yield `count` tokens to follow `prompt`. Every step has the same shapes, so one compilation serves them all."""
    memories, step = model.new_memories(len(prompt) + count), tenon.compile(model, fullgraph=True)
    logits = model(tenon.tensor([prompt]), None, memories)[0, -1]
    for position in range(len(prompt), len(prompt) + count):
        token = (logits / temperature).softmax(0).multinomial(1) if temperature else logits.argmax()
        yield token.item()
        logits = step(token.view(1, 1), tenon.tensor([position]), memories)[0, -1]


def main():
    """Print the prompt and its continuation."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=40, metavar="N", help="how many to add (default: 40)")
    parser.add_argument("--temperature", type=float, default=0.7, help="0 takes the likeliest token (default: 0.7)")
    parser.add_argument("--seed", type=int, help="repeats a run")
    options = parser.parse_args()
    if not options.prompt or options.tokens < 1 or not options.temperature >= 0:
        parser.error("the prompt must not be empty, --tokens at least 1, and --temperature not negative")
    try:
        config, weights, tokenizer = download()
    except OSError as error:
        sys.exit(f"error: cannot download {MODEL}: {' '.join(str(error).split())}")
    prompt = tokenizer.encode(options.prompt).ids
    if len(prompt) + options.tokens > config["n_positions"]:
        sys.exit(f"error: the model takes {config['n_positions']} tokens, not {len(prompt)} and {options.tokens} more")

    model, text = load_model(config, weights), DecodeStream(skip_special_tokens=False)
    if options.seed is not None:
        tenon.manual_seed(options.seed)
    print(options.prompt, end="", flush=True)
    for token in generate(model, prompt, options.tokens, options.temperature):
        if token == config["eos_token_id"]:
            break
        print(text.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()

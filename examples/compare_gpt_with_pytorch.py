"""Check that the logits of gpt.py are those of the same model in PyTorch, within 1e-3. Needs torch and transformers."""

import sys

import numpy as np
import torch
from transformers import GPT2LMHeadModel

import gpt
import tenon

TOLERANCE = 1e-3
TEXT = "A mortise and tenon joint connects two pieces of wood, usually at a right angle. It is"


def main():
    """Print the largest difference for each way to run the model, and fail if one is too large."""
    config, weights, tokenizer = gpt.download()
    model, tokens = gpt.load_model(config, weights), tokenizer.encode(TEXT).ids
    with torch.no_grad():
        wanted = GPT2LMHeadModel.from_pretrained(gpt.MODEL).eval()(torch.tensor([tokens])).logits.numpy()

    compiled, x, memories = (
        tenon.compile(model, fullgraph=True),
        tenon.tensor([tokens]),
        model.new_memories(len(tokens)),
    )
    with tenon.no_grad():
        steps = [compiled(x[:, [at]], tenon.tensor([at]), memories) for at in range(len(tokens))]
        ways = {"eager": model(x), "compiled": compiled(x), "token by token": tenon.cat(steps, 1)}
    differences = {name: np.abs(logits.numpy() - wanted).max() for name, logits in ways.items()}
    for name, difference in differences.items():
        print(f"{name}: logits of up to {np.abs(wanted).max():.0f} differ by {difference:.1e}")
    if not np.max(list(differences.values())) <= TOLERANCE:
        sys.exit(f"error: the logits differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()

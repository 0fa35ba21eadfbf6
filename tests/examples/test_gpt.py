"""A small random GPT decodes from its memory as it would from the whole text. Nothing here touches the network."""

import gpt
import tenon

CONFIG = {"n_embd": 8, "n_head": 2, "n_layer": 2, "layer_norm_epsilon": 1e-5, "vocab_size": 11, "n_positions": 9}


def test_greedy_decoding_follows_the_logits_of_the_whole_text():
    tenon.manual_seed(0)
    model, prompt = gpt.GPT(CONFIG).eval(), [3, 1, 4]
    model.wte.weight.data *= 0.1  # Or each token would only predict itself.
    tokens = list(gpt.generate(model, prompt, 6, temperature=0))
    assert len(set(tokens)) > 1
    assert model(tenon.tensor([prompt + tokens]))[0, 2:-1].argmax(-1).tolist() == tokens

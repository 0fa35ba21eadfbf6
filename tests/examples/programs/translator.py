"""A sequence-to-sequence model that reverses its input: packed sequences, attention and beam search."""

import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader

parser = argparse.ArgumentParser()
parser.add_argument("--compile", action="store_true")
args = parser.parse_args()
rng = np.random.default_rng(2)
PAD, START, END, WORDS, HIDDEN = 0, 1, 2, 9, 8


@torch.jit.script
def length_mask(lengths: Tensor, longest: int) -> Tensor:
    return torch.arange(longest, device=lengths.device).type_as(lengths).unsqueeze(0).ge(lengths.unsqueeze(1))


class Encoder(nn.Module):
    def __init__(self, embedding):
        super().__init__()
        self.embedding = embedding
        self.rnn = nn.LSTM(HIDDEN, HIDDEN // 2, num_layers=2, bidirectional=True, batch_first=True)
        self.mix = nn.MultiheadAttention(HIDDEN, 2, batch_first=True)

    def forward(self, source, lengths):
        self.rnn.flatten_parameters()
        packed = pack_padded_sequence(self.embedding(source), lengths.cpu(), batch_first=True, enforce_sorted=False)
        outputs, (hidden, _) = self.rnn(packed)
        outputs, _ = pad_packed_sequence(outputs, batch_first=True, total_length=source.size(1))
        with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]):
            mixed, _ = self.mix(outputs, outputs, outputs, key_padding_mask=source.eq(PAD), need_weights=False)
        return outputs + mixed, torch.cat([hidden[-2], hidden[-1]], dim=1)


class Decoder(nn.Module):
    def __init__(self, embedding):
        super().__init__()
        self.embedding = embedding
        self.energy = nn.Linear(2 * HIDDEN, HIDDEN)
        self.v = nn.Parameter(torch.FloatTensor(HIDDEN))
        self.cell = nn.GRUCell(2 * HIDDEN, HIDDEN)
        self.out = nn.Linear(HIDDEN, WORDS, bias=False)
        self.out.weight = embedding.weight

    @torch.jit.export
    def attend(self, hidden, memory, mask):
        query = hidden.unsqueeze(1).repeat(1, memory.size(1), 1)
        scores = torch.einsum("bth,h->bt", self.energy(torch.cat((query, memory), 2)).tanh(), self.v)
        scores.data.masked_fill_(mask, -float("inf"))
        return torch.bmm(F.softmax(scores, dim=-1).unsqueeze(1), memory).squeeze(1)

    def forward(self, word, hidden, memory, mask):
        hidden = self.cell(torch.cat([self.embedding(word), self.attend(hidden, memory, mask)], -1), hidden)
        return self.out(hidden), hidden


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        embedding = nn.Embedding(WORDS, HIDDEN, padding_idx=PAD)
        self.encoder, self.decoder = Encoder(embedding), Decoder(embedding)

    def forward(self, source, lengths, target, forced):
        memory, hidden = self.encoder(source, lengths)
        mask = length_mask(lengths, source.size(1))
        outputs = memory.new_zeros(target.size(1), target.size(0), WORDS)
        word = source.new_full((len(source),), START)
        for t in range(target.size(1)):
            outputs[t], hidden = self.decoder(word, hidden, memory, mask)
            word = target[:, t] if forced else outputs[t].topk(1)[1].squeeze(-1).detach()
        return outputs.permute(1, 2, 0)

    @torch.jit.ignore
    @torch.no_grad()
    def beam_search(self, sentence, width=3, longest=5):
        memory, hidden = self.encoder(sentence[None], torch.tensor([len(sentence)]))
        memory, hidden = memory.expand(width, -1, -1), hidden.repeat_interleave(width, dim=0)
        mask = torch.zeros(memory.shape[:2], dtype=torch.bool)
        beams = torch.full([width, 1], START, dtype=torch.long)
        scores = torch.tensor([0.0] + [float("-inf")] * (width - 1))
        done = torch.zeros(width).bool()
        while beams.size(1) <= longest and not done.all():
            logits, hidden = self.decoder(beams[:, -1], hidden, memory, mask)
            logits[:, [PAD, START]] = torch.finfo(logits.dtype).min
            seen = logits.gather(1, beams)
            steps = logits.scatter(1, beams, torch.where(seen < 0, seen, seen / 1.5)).log_softmax(-1)
            steps[done] = -1e9
            steps[done, PAD] = 0
            scores, best = (scores[:, None] + steps).view(-1).topk(width, 0, True, True)
            parents, words = torch.div(best, WORDS, rounding_mode="floor"), best % WORDS
            beams = torch.cat([beams.index_select(0, parents), words.unsqueeze(1)], dim=1)
            hidden, done = hidden[parents], done[parents] | (words == END)
        scores /= ((5 + beams.ne(PAD).sum(1).float()) / 6) ** 0.6
        return [(beams[i][beams[i] != PAD].tolist(), scores[i].item()) for i in scores.argsort(descending=True)]


@torch.compiler.disable
def accuracy(logits, target):
    assert not torch.compiler.is_compiling()
    return logits.argmax(1).eq(target).masked_select(target != PAD).float().mean().item()


def collate(sentences):
    targets = [F.pad(sentence.flip(0), (0, 1), value=END) for sentence in sentences]
    lengths = torch.tensor([len(sentence) for sentence in sentences])
    return pad_sequence(sentences, batch_first=True), lengths, pad_sequence(targets, True, PAD)


def evaluate(source, lengths, target, forced):
    logits = model(source, lengths, target, forced)
    return criterion(logits, target), accuracy(logits, target)


model = Translator()
for _, parameter in sorted(model.named_parameters()):
    parameter.data = torch.from_numpy(rng.uniform(-0.6, 0.6, parameter.shape)).float()
criterion = nn.CrossEntropyLoss(ignore_index=PAD, label_smoothing=0.1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.3, momentum=0.9, nesterov=True)
scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "min", factor=0.5, patience=0, threshold=0.5)
corpus = [torch.from_numpy(rng.integers(3, WORDS, length)) for length in (2, 3, 1, 3, 2, 2)]
if args.compile:
    evaluate = torch.compile(evaluate, dynamic=True)
    model.decoder.compile()

for epoch in range(3):
    for batch in DataLoader(corpus, batch_size=3, collate_fn=collate):
        loss, correct = evaluate(*batch, forced=epoch < 2)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_value_(model.parameters(), 0.5)
        optimizer.step()
        print(f"epoch {epoch} loss {loss:.5f} perplexity {loss.exp():.4f} accuracy {correct:.3f}")
    scheduler.step(loss.detach())
print(f"lr {optimizer.param_groups[0]['lr']:.4f}")

model.eval()
model.decoder = torch.jit.script(model.decoder)
for words, score in model.beam_search(corpus[1]):
    print(words, f"{score:.5f}")

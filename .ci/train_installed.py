"""Trains, saves and reloads a small network with an installed copy of Tenon, and fails unless it learns."""

import sys
from pathlib import Path

import tenon
import tenon.nn.functional as F
from tenon import nn

package = Path(tenon.__file__).parent
assert package.is_relative_to(sys.prefix), f"Tenon was imported from {package}, and not from this environment"
assert (package / "py.typed").is_file()


def network():
    """Return a new network for 6x6 images of two classes."""
    return nn.Sequential(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.GELU(), nn.Flatten(), nn.Linear(8 * 4 * 4, 2))


tenon.manual_seed(0)
images = tenon.randn(256, 1, 6, 6)
labels = (images[:, 0, :3].sum((1, 2)) > images[:, 0, 3:].sum((1, 2))).long()  # Which half is brighter.
model = network()
optimizer = tenon.optim.Adam(model.parameters(), lr=0.01)


@tenon.compile(fullgraph=True)
def step(x, target):
    """Take one training step."""
    optimizer.zero_grad()
    F.cross_entropy(model(x), target).backward()
    optimizer.step()


for _ in range(100):
    step(images, labels)
tenon.save(model.state_dict(), "model.safetensors")
reloaded = network().eval()
reloaded.load_state_dict(tenon.load("model.safetensors"))
accuracy = (reloaded(images).argmax(1) == labels).float().mean().item()
print(f"The installed package trained a network to {accuracy:.0%}.")
assert accuracy > 0.95

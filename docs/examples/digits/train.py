"""Trains the demo's classifier, an LSTM that reads an 8x8 digit one row at a time.

Writes digits.onnx, and held_out.csv: 360 images that training never saw, each a label and
64 pixels from 0 to 16. Needs torch and scikit-learn, which ships the data: "Optical
Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, UCI Machine Learning
Repository, CC BY 4.0.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent


class Classifier(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(8, 64, batch_first=True)
        self.classes = torch.nn.Linear(64, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        _, (hidden, _) = self.lstm(images / 16)
        logits: torch.Tensor = self.classes(hidden[0])
        return logits if self.training else logits.softmax(-1)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    train, held_out, train_labels, held_out_labels = train_test_split(
        digits.images.astype(np.float32), digits.target, test_size=0.2, random_state=0
    )
    images, labels = torch.from_numpy(train), torch.from_numpy(train_labels)

    model = Classifier()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    epochs = 60
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        for batch in torch.randperm(len(images)).split(64):
            noisy = images[batch] + 1.5 * torch.randn_like(images[batch])
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(noisy), labels[batch]).backward()
            optimizer.step()
        schedule.step()

    model.eval()
    predicted = model(torch.from_numpy(held_out)).argmax(-1).numpy()
    print(f"held-out accuracy: {np.mean(predicted == held_out_labels):.1%}")
    torch.onnx.export(
        model,
        (images[:1],),
        HERE / "digits.onnx",
        input_names=["images"],
        output_names=["probabilities"],
        dynamic_axes={"images": {0: "batch"}, "probabilities": {0: "batch"}},
        dynamo=False,
    )
    table = np.column_stack([held_out_labels, held_out.reshape(-1, 64)])
    np.savetxt(HERE / "held_out.csv", table, fmt="%d", delimiter=",")


if __name__ == "__main__":
    main()

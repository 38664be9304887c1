"""Chainer models against Chainer. test_chainer.py runs this file."""

import unittest

import chainer
import chainer.functions as F
import chainer.links as L
import nn_mlir
import numpy as np


def random(*shape):
    return np.random.standard_normal(shape).astype(np.float32)


class FromChainer(unittest.TestCase):
    def setUp(self):
        np.random.seed(0)
        chainer.global_config.train = False

    def check(self, forward, sample):
        """Records `forward` on one sample, and compares on another."""
        traced = [chainer.Variable(array) for array in sample()]
        model = nn_mlir.compile(nn_mlir.from_chainer(traced, list(forward(*traced))))
        arrays = sample()
        actual = model.run({f"input{i}": array for i, array in enumerate(arrays)})
        for got, wanted in zip(actual, forward(*map(chainer.Variable, arrays)), strict=True):
            self.assertEqual(got.shape, wanted.shape)
            np.testing.assert_allclose(
                got, wanted.array, rtol=0, atol=1e-4 * abs(wanted.array).max()
            )

    def test_resnet50(self):
        model = L.ResNet50Layers(pretrained_model=None)
        for link in model.links():
            if isinstance(link, L.BatchNormalization):
                link.avg_mean[:] = 0.1 * random(*link.avg_mean.shape)
                link.avg_var[:] = 2 + np.random.rand(*link.avg_var.shape)
        layers = ["pool5", "fc6", "prob"]
        self.check(lambda x: model(x, layers).values(), lambda: [random(1, 3, 64, 64)])

    def test_vgg16(self):
        model = L.VGG16Layers(pretrained_model=None)
        self.check(lambda x: model(x, ["pool5"]).values(), lambda: [random(1, 3, 45, 45)])

    def test_other_layers(self):
        conv = L.Convolution2D(4, 6, 3, 2, 1, dilate=2, groups=2, initial_bias=0.3)
        up = L.Deconvolution2D(4, 3, 3, 2, 1, outsize=(18, 15), initial_bias=0.1)
        dense = L.Linear(None, 5, initial_bias=0.2)

        def forward(x):
            a, b = F.split_axis(x, [1], 1)
            return [
                F.local_response_normalization(F.leaky_relu(conv(x)), 3, alpha=0.5),
                F.convolution_2d(
                    x, conv.W[:, :1, :2, :2].reshape(1, -1, 2, 2)[:, :4], stride=2, cover_all=True
                ),
                up(x),
                F.average_pooling_2d(x, 3, 2, 1),
                F.dropout(F.relu(dense(x))),
                F.concat([1 - b / (a * a + 2), F.clipped_relu(a, 0.5)]),
                F.mean(F.transpose(F.expand_dims(x, 1), (0, 3, 1, 2, 4)), axis=(1, 2)),
            ]

        self.check(forward, lambda: [random(2, 4, 9, 8)])

    def test_caption_step(self):
        embed, lstm = L.EmbedID(50, 24, ignore_label=-1), L.StatelessLSTM(24, 24)
        project = L.Linear(24, 50, initial_bias=0.1)

        def forward(word, image, switch1, switch2, h, c):
            c, h = lstm(c, h, embed(word) * switch1 + image * switch2)
            return F.softmax(project(h)), h, c

        def sample():
            word = np.int32([np.random.randint(50), -1])
            return [word, random(2, 24), random(2, 1), random(2, 1), random(2, 24), random(2, 24)]

        self.check(forward, sample)

    def test_refusals(self):
        x = chainer.Variable(random(2, 3))
        with (
            chainer.using_config("train", True),
            self.assertRaisesRegex(nn_mlir.Error, "Dropout, Erf.*train"),
        ):
            nn_mlir.from_chainer(x, F.erf(F.dropout(x)))
        with chainer.no_backprop_mode(), self.assertRaisesRegex(nn_mlir.Error, "no history"):
            nn_mlir.from_chainer(x, F.relu(x))


if __name__ == "__main__":
    unittest.main()

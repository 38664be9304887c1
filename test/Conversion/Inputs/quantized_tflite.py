"""quantized_tflite.py TYPE PATH: saves a small int8 model, whose inputs and outputs have TYPE."""

import sys

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = image = keras.Input((32, 32, 3), batch_size=1)
x = layers.Conv2D(
    16, 3, strides=2, padding="same", activation="relu6", bias_initializer="random_normal"
)(x)
y = layers.Conv2D(16, 1)(layers.DepthwiseConv2D(3, padding="same", activation="relu")(x))
x = x + y * layers.Dense(16, activation="sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(y))
x = layers.Concatenate()([layers.MaxPool2D()(x), layers.AveragePooling2D(3, 2, padding="same")(x)])
x = layers.Conv2DTranspose(8, 3, strides=2, padding="same", activation="hard_swish")(x)
logits = layers.Dense(10)(layers.Flatten()(x))
converter = tf.lite.TFLiteConverter.from_keras_model(
    keras.Model(image, [x, logits, layers.Softmax()(logits)])
)
converter.optimizations = [tf.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: (
    [np.float32(np.random.rand(1, 32, 32, 3) * 6)] for _ in range(8)
)
converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
converter.inference_input_type = converter.inference_output_type = getattr(tf, sys.argv[1])
open(sys.argv[2], "wb").write(converter.convert())

find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED CONFIG)

nn_add_library(NNImportONNX
  Dim.cpp
  Emitter.cpp
  Evaluator.cpp
  Formulas.cpp
  GraphImporter.cpp
  Import.cpp
  Inputs.cpp
  Iteration.cpp
  Model.cpp
  Node.cpp
  NodeOrder.cpp
  Ops/Activation.cpp
  Ops/Attention.cpp
  Ops/ControlFlow.cpp
  Ops/Convolution.cpp
  Ops/Elementwise.cpp
  Ops/Generator.cpp
  Ops/Indexing.cpp
  Ops/Legacy.cpp
  Ops/Loop.cpp
  Ops/Loss.cpp
  Ops/Matrix.cpp
  Ops/Movement.cpp
  Ops/Normalization.cpp
  Ops/Pooling.cpp
  Ops/Quantization.cpp
  Ops/QuantizedContrib.cpp
  Ops/Random.cpp
  Ops/Recurrent.cpp
  Ops/Reduction.cpp
  Ops/Resize.cpp
  Ops/Sampling.cpp
  Ops/Selection.cpp
  Ops/Sequence.cpp
  Ops/Shape.cpp
  Ops/Signal.cpp
  Ops/TransformerContrib.cpp
  Ops/Window.cpp
  Precision.cpp
  Problems.cpp
  Reader.cpp
  ReadElements.cpp
  Sequences.cpp
  LINK NNTransforms)
target_include_directories(NNImportONNX PRIVATE .)
target_link_libraries(NNImportONNX PRIVATE onnx_proto)

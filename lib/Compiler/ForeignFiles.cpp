// Recognizes what people pass in place of a model, and says what to do with it.

#include "Stages.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
namespace compiler = mlir::nn::compiler;

static constexpr StringLiteral pytorch =
    "it is a PyTorch checkpoint; load it into its module, and give that to "
    "Python's nn_mlir.compile, or export the model to ONNX with "
    "torch.onnx.export";
static constexpr StringLiteral torchScript =
    "it is a TorchScript file; give the module that it was made from to "
    "Python's nn_mlir.compile, or export that to ONNX with torch.onnx.export";
static constexpr StringLiteral exportedProgram =
    "it is a PyTorch exported program; Python's nn_mlir.compile takes it as a "
    ".pt2 file, or export the model to ONNX with torch.onnx.export";
static constexpr StringLiteral keras =
    "it is a Keras model; Python's nn_mlir.compile takes it as a .keras file, "
    "or export the model to ONNX with model.export(path, format=\"onnx\")";
static constexpr StringLiteral tensorflow =
    "it is a TensorFlow model; convert it to ONNX with `python -m "
    "tf2onnx.convert`, and --saved-model or --graphdef";
static constexpr StringLiteral tflite =
    "it is a TFLite model; convert it to TOSA with `tosa-converter-for-tflite "
    "FILE -o model.mlirbc`, or to ONNX with `python -m tf2onnx.convert "
    "--tflite FILE --output model.onnx`";
static constexpr StringLiteral stablehlo =
    "it holds StableHLO, which is not part of upstream MLIR; save the text of "
    "JAX's Exported.mlir_module(), and make linalg of it with `iree-opt FILE "
    "--iree-stablehlo-input-transformation-pipeline -o model.mlir`";
static constexpr StringLiteral safetensors =
    "it is a safetensors file, which holds weights and no graph; export the "
    "model to ONNX with torch.onnx.export, or from a Hugging Face folder with "
    "`optimum-cli export onnx`";
static constexpr StringLiteral gguf =
    "it is a GGUF file, which holds llama.cpp's weights and no graph; export "
    "the model that it was made from to ONNX, with `optimum-cli export onnx`";
static constexpr StringLiteral ort =
    "it is in ONNX Runtime's own ORT format; use the ONNX file that it was "
    "made from";
static constexpr StringLiteral numpy =
    "it is a NumPy file, which holds arrays and no model; nn-run takes an .npy "
    "file as --input, and a model is compiled from ONNX";
static constexpr StringLiteral onnxText =
    "it is ONNX in a text format; onnx.load and onnx.save make a binary .onnx "
    "file of it";

namespace {
struct Signature {
  size_t offset;
  std::string_view bytes;
  StringLiteral explanation;
};
} // namespace

using namespace std::string_view_literals;

static constexpr Signature signatures[] = {
    {0, "version https://git-lfs",
     "it is a Git LFS pointer, not the model; `git lfs pull` fetches that"},
    {0, "\177ELF", "it is already compiled; nn-run runs a compiled model"},
    {0, "\0asm"sv, "it is already compiled; nn-run runs a compiled model"},
    {4, "TFL3", tflite},
    {4, "ORTM", ort},
    {4, "ET12",
     "it is an ExecuTorch program; export the PyTorch model that it was made "
     "from to ONNX, with torch.onnx.export"},
    {0, "GGUF", gguf},
    // The high half of the JSON header's length, and that header's start.
    {4, "\0\0\0\0{"sv, safetensors},
    // The number that torch.save pickled first, before it wrote zip files.
    {2, "\x8a\x0a\x6c\xfc\x9c\x46", pytorch},
    {0, "\x89HDF",
     "it is an HDF5 file; Python's nn_mlir.compile takes a Keras model as an "
     ".h5 file, or export the model to ONNX"},
    {0, "\x93NUMPY", numpy},
    {0, "\x1f\x8b",
     "it is a gzip file; unpack it with gunzip, or a .tar.gz with `tar -xf`"},
    {0, "BZh", "it is a bzip2 file; unpack it with bunzip2"},
    {0, "\3757zXZ", "it is an xz file; unpack it with unxz"},
    {0, "\x28\xb5\x2f\xfd", "it is a Zstandard file; unpack it with unzstd"},
    {0, "7z\xbc\xaf", "it is a 7-Zip archive; unpack it with `7z x`"},
    {257, "ustar\0"sv, "it is a tar archive; unpack it with `tar -xf`"},
    {257, "ustar  \0"sv, "it is a tar archive; unpack it with `tar -xf`"},
    {0, "\xff\xfe", "it is UTF-16 text; save MLIR as UTF-8"},
    {0, "ir_version:", onnxText},
};

static StringRef explainExtension(StringRef path) {
  return StringSwitch<StringRef>(sys::path::extension(path).lower())
      .Cases({".pt", ".pth", ".ckpt"}, pytorch)
      .Case(".pt2", exportedProgram)
      .Cases({".keras", ".h5", ".hdf5"}, keras)
      .Case(".tflite", tflite)
      .Case(".safetensors", safetensors)
      .Case(".gguf", gguf)
      .Case(".ort", ort)
      .Cases({".npy", ".npz"}, numpy)
      .Case(".pb", "it is not a whole ONNX model; if it is a TensorFlow model, "
                   "convert it to ONNX with `python -m tf2onnx.convert`")
      .Case(".mlmodel", "it is a Core ML model; convert it to ONNX with "
                        "onnxmltools")
      .Cases({".data", ".onnx_data"},
             "it holds a model's external weights; give the .onnx file beside "
             "it")
      .Default("");
}

/// Several frameworks write zip files, which their members' names tell apart.
static StringRef explainZip(StringRef path, StringRef contents) {
  // The first member's name is at the start, and the list of all at the end.
  constexpr size_t window = 1 << 16;
  auto lists = [&](StringRef name) {
    return contents.take_front(window).contains(name) ||
           contents.take_back(window).contains(name);
  };
  if (lists("archive_format") || lists("serialized_exported_program"))
    return exportedProgram;
  if (lists("/constants.pkl"))
    return torchScript;
  if (lists("/data.pkl"))
    return pytorch;
  if (lists("model.weights.h5"))
    return keras;
  if (StringRef named = explainExtension(path); !named.empty())
    return named;
  return "it is a zip archive; unpack it with unzip";
}

static StringRef explainText(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  text = text.ltrim();
  if (text.starts_with_insensitive("<!doctype html") ||
      text.starts_with_insensitive("<html"))
    return "it is an HTML page, not an ONNX model; download the raw file that "
           "the page links to";
  if (text.starts_with("<?xml"))
    return "it is an XML file, such as OpenVINO's or a server's error; give "
           "the model as ONNX";
  if (text.consume_front("<"))
    return text.ltrim().starts_with("ir_version") ? StringRef(onnxText) : "";
  if (text.consume_front("{") && text.ltrim().starts_with("\""))
    return "it is a JSON file, such as a model's configuration; give the model "
           "as binary ONNX";
  return "";
}

bool compiler::isBinary(StringRef contents) {
  constexpr size_t window = 256;
  return any_of(contents.take_front(window).bytes(),
                [](uint8_t byte) { return byte < '\t'; });
}

StringRef compiler::explainForeignFile(StringRef path, StringRef contents) {
  if (contents.empty())
    return "the file is empty";
  for (const Signature &signature : signatures)
    if (contents.substr(signature.offset).starts_with(signature.bytes))
      return signature.explanation;
  if (contents.starts_with("PK\3\4"))
    return explainZip(path, contents);
  if (!isBinary(contents))
    return explainText(contents);
  if (StringRef named = explainExtension(path); !named.empty())
    return named;
  // JAX wraps its bytecode in a flatbuffer.
  if (contents.contains("StableHLO_v"))
    return stablehlo;
  // The opcode that starts a pickle, and the number of its protocol.
  if (contents.size() > 1 && contents[0] == '\x80' && contents[1] >= 2 &&
      contents[1] <= 5)
    return "it is a Python pickle; unpickle it, and export the model to ONNX";
  return "";
}

StringRef compiler::explainForeignDialect(StringRef contents) {
  if (contents.contains("stablehlo") || contents.contains("StableHLO_v"))
    return stablehlo;
  if (contents.contains("torch.vtensor"))
    return "it holds torch-mlir's own dialect; export the model with "
           "output_type=\"linalg-on-tensors\" or \"tosa\"";
  return "";
}

StringRef compiler::explainFolder(StringRef path) {
  if (sys::fs::exists(path + "/saved_model.pb"))
    return tensorflow;
  return "it is a folder; give the .onnx file in it, or make one from a "
         "Hugging Face folder with `optimum-cli export onnx`";
}

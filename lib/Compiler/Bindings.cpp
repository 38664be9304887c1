// The C header and the ES module, filled in from lib/Runtime/Templates. Tensor
// names come from the model, so they are escaped wherever they appear.

#include "Stages.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using mlir::nn::compiler::Program;
using mlir::nn::runtime::TensorInfo;
namespace compiler = mlir::nn::compiler;

std::string compiler::fillTemplate(StringRef file,
                                   const StringMap<std::string> &values) {
  SmallVector<StringRef> pieces;
  compiler::getRuntimeFile(file).split(pieces, '@');
  std::string text;
  for (auto [index, piece] : enumerate(pieces))
    text += index % 2 ? StringRef(values.at(piece)) : piece;
  return text;
}

/// Text that can neither end a block comment nor start another.
static std::string escapeComment(StringRef text) {
  std::string result;
  for (char c : text)
    result += isPrint(c) && c != '*' && c != '\\'
                  ? std::string(1, c)
                  : "\\x" + toHex(StringRef(&c, 1));
  return result;
}

static std::string escapeUrl(StringRef text) {
  std::string result;
  for (char c : text)
    result += isAlnum(c) || StringRef("._-").contains(c)
                  ? std::string(1, c)
                  : "%" + toHex(StringRef(&c, 1));
  return result;
}

static std::string describe(const TensorInfo &tensor) {
  return escapeComment(tensor.name + ": " + formatTensorType(tensor)) +
         (tensor.state >= 0 ? " (state)" : "");
}

static std::string createHeader(const Program &program) {
  const auto &description = program.description;
  std::string text;
  raw_string_ostream os(text);
  os << "/* The model \"" << description.name << "\", compiled for "
     << description.target << " by nn-compile.\n *\n";
  for (auto [index, tensor] : enumerate(description.inputs))
    os << " * input " << index << "   " << describe(tensor) << "\n";
  for (auto [index, tensor] : enumerate(description.outputs))
    os << " * output " << index << "  " << describe(tensor) << "\n";
  os << " */\n\n"
     << compiler::getRuntimeFile("Artifact.h") << "\n"
     << compiler::fillTemplate(
            "Model.h.in", {{"NAME", description.name},
                           {"ABI", utostr(NN_ABI_VERSION)},
                           {"INPUTS", utostr(description.inputs.size())},
                           {"OUTPUTS", utostr(description.outputs.size())}});
  return text;
}

static std::string createTypeDeclarations(const Program &program) {
  static constexpr const char *arrays[] = {
      nullptr, "Float32",  "Float64", "Uint16", "Uint16", "Int8",      "Int16",
      "Int32", "BigInt64", "Uint8",   "Uint16", "Uint32", "BigUint64", "Uint8"};
  std::string inputs, outputs;
  for (const TensorInfo &tensor : program.description.inputs)
    inputs += formatv(
        "  /** {0} */\n  {1}: Tensor<{2}Array>;\n", describe(tensor),
        json::Value(json::isUTF8(tensor.name) ? tensor.name
                                              : json::fixUTF8(tensor.name)),
        arrays[tensor.type]);
  for (const TensorInfo &tensor : program.description.outputs)
    outputs += formatv("  /** {0} */\n  Tensor<{1}Array>,\n", describe(tensor),
                       arrays[tensor.type]);
  return compiler::fillTemplate("Model.d.mts",
                                {{"INPUTS", inputs}, {"OUTPUTS", outputs}}) +
         compiler::getRuntimeFile(program.target.webgpu ? "WebGpu.d.mts"
                                                        : "Wasm.d.mts")
             .str();
}

Error compiler::writeBindings(const Program &program, OutputFiles &files) {
  if (!program.target.webgpu)
    if (Error error = files.add(files.getName(".h"), createHeader(program)))
      return error;
  if (!program.isWasm() || program.emit != EmitKind::Shared)
    return Error::success();
  auto [before, after] =
      getRuntimeFile(program.target.webgpu ? "webgpu.mjs" : "wasm32.mjs")
          .split("@FILE@");
  if (Error error =
          files.add(files.getName(".mjs"),
                    (before + escapeUrl(files.getName()) + after).str()))
    return error;
  return files.add(files.getName(".d.mts"), createTypeDeclarations(program));
}

// What a WebGPU artifact holds besides its host program. The files under
// lib/Runtime/Templates/WebGpu read it.

#include "Stages.h"

#include "nn/Codegen/GPU/Passes.h"
#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::nn;
using namespace mlir::nn::compiler;
using llvm::Error;
namespace json = llvm::json;

static Error listShaders(ModuleOp module, json::Array &shaders) {
  for (auto entry : module->getAttrOfType<ArrayAttr>(kernel::shadersAttrName)
                        .getAsRange<DictionaryAttr>()) {
    auto code = entry.getAs<StringAttr>("wgsl");
    if (!code)
      return llvm::createStringError(
          "a shader lacks the text that --nnk-emit-wgsl gives it");
    json::Object shader{{"code", json::fixUTF8(code)},
                        {"pooled", entry.contains("pooled")}};
    if (auto label = entry.getAs<StringAttr>("label"))
      shader["label"] = json::fixUTF8(label);
    for (StringRef key : {"fallback", "invocations", "push_words"})
      if (auto number = entry.getAs<IntegerAttr>(key))
        shader[key] = number.getInt();
    shaders.push_back(std::move(shader));
  }
  return Error::success();
}

static Error addFallback(ModuleOp module, Program &program, OutputFiles &files,
                         const CompileOptions &options) {
  Program cpu;
  cpu.description.name = program.description.name;
  cpu.description.target = "wasm32";
  cpu.hasWeightsFile = true;
  const std::string &processor = options.pipeline.cpu;
  if (Error error = lookupTarget("wasm32", processor).moveInto(cpu.target))
    return error;
  cpu.variants.push_back({cpu.target, processor, module});
  if (failed(extractProgram(cpu)) || cpu.weights != program.weights)
    return llvm::createStringError("wasm32 cannot share this model's weights");
  std::vector<std::string> code;
  std::string path;
  if (Error error = emitCode(cpu, options).moveInto(code))
    return error;
  if (Error error = files.addScratch("fallback.wasm", {}).moveInto(path))
    return error;
  if (Error error = link(code, cpu, files, path))
    return error;
  auto linked = llvm::MemoryBuffer::getFile(path);
  if (!linked)
    return llvm::errorCodeToError(linked.getError());
  program.sections.emplace_back("nn-mlir.wasm32", (*linked)->getBuffer());
  return Error::success();
}

Error compiler::packageForWeb(ModuleOp module, ModuleOp fallback,
                              Program &program, OutputFiles &files,
                              const CompileOptions &options) {
  // The host program's addresses have 32 bits, and half of them are the
  // arena's.
  constexpr size_t mostWeights = 2000 << 20;
  if (program.weights.size() > mostWeights)
    return llvm::createStringError(
        "the weights exceed the 2,000 MB that WebGPU can take; narrow them "
        "with --weights");
  StringRef weights(program.weights.data(), program.weights.size());
  std::string header =
      "nnweight" +
      llvm::toHex(llvm::BLAKE3::hash<12>(llvm::arrayRefFromStringRef(weights)));
  json::Array shaders, cuts{0};
  if (auto starts =
          module->getAttrOfType<DenseI64ArrayAttr>(kernel::cutsAttrName))
    cuts = json::Array(starts.asArrayRef());
  if (Error error = listShaders(module, shaders))
    return error;
  json::Object manifest{{"version", 1},
                        {"header", header},
                        {"bytes", weights.size()},
                        {"cuts", std::move(cuts)},
                        {"shaders", std::move(shaders)}};
  program.hasWeightsFile = true;
  program.sections.emplace_back(
      "nn-mlir.webgpu", llvm::formatv("{0}", json::Value(std::move(manifest))));
  if (fallback)
    if (Error error = addFallback(fallback, program, files, options))
      return error;
  return files.add(files.getName(".weights"),
                   ArrayRef<StringRef>{header, weights});
}

#include "nn/Compiler/Compiler.h"
#include "nn/Compiler/Flags.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::nn;
using llvm::Error;

static Error badValue(StringRef key, StringRef value, StringRef expected) {
  return llvm::createStringError("--" + key + " takes " + expected + ", not '" +
                                 value + "'");
}

/// An empty value is the default.
static Error choose(StringRef key, StringRef value, ArrayRef<StringRef> choices,
                    std::string &option) {
  if (!value.empty() && !llvm::is_contained(choices, value))
    return badValue(key, value,
                    llvm::join(choices.drop_back(), ", ") +
                        (choices.size() > 1 ? " or " : "") +
                        choices.back().str());
  option = value;
  return Error::success();
}

template <typename Map, typename Value>
static Error pinOnce(Map &map, StringRef key, StringRef name, Value value) {
  if (map.emplace(name.str(), std::move(value)).second)
    return Error::success();
  return llvm::createStringError("--" + key + " names '" + name + "' twice");
}

Error CompileOptions::set(StringRef key, StringRef value) {
  if (value.contains('\0'))
    return llvm::createStringError("--" + key + " cannot hold a zero byte");
  if (auto *text = llvm::StringSwitch<std::string *>(key)
                       .Case("target", &pipeline.target)
                       .Case("cpu", &pipeline.cpu)
                       .Case("entry", &pipeline.entry)
                       .Case("name", &name)
                       .Case("soname", &soname)
                       .Case("calibration", &calibration)
                       .Case("schedules", &schedules)
                       .Case("report", &report)
                       .Case("profile", &profile)
                       .Default(nullptr)) {
    *text = value;
    return Error::success();
  }
  if (auto *flag = llvm::StringSwitch<bool *>(key)
                       .Case("reference", &pipeline.reference)
                       .Case("tune", &tune)
                       .Case("wasm-threads", &wasmThreads)
                       .Case("last-token", &pipeline.lastToken)
                       .Case("switch-layers", &pipeline.switchLayers)
                       .Case("remove-last-softmax", &pipeline.removeLastSoftmax)
                       .Default(nullptr)) {
    if (value != "true" && value != "false")
      return badValue(key, value, "true or false");
    *flag = value == "true";
    return Error::success();
  }
  if (key == "winograd") {
    if (value != "true" && value != "false" && value != "compact")
      return badValue(key, value, "true or false, or compact");
    pipeline.winograd = value != "false";
    pipeline.compactWinograd = value == "compact";
    return Error::success();
  }
  if (key == "streaming") {
    if (value != "true" && value != "false" && value != "all")
      return badValue(key, value, "true or false, or all");
    pipeline.streaming = value != "false";
    pipeline.streamWindows = value == "all";
    return Error::success();
  }
  if (key == "context") {
    pipeline.context = 0;
    if (!value.empty() &&
        (value.getAsInteger(10, pipeline.context) || pipeline.context < 1 ||
         pipeline.context > kLongestContext))
      return badValue(key, value,
                      "a number of tokens from 1 to " +
                          std::to_string(kLongestContext));
    return Error::success();
  }
  if (key == "cache")
    return choose(key, value, {"f32", "f16"}, pipeline.cache);
  if (key == "quantize")
    return choose(key, value, {"int8"}, pipeline.quantize);
  if (key == "weights")
    return choose(key, value, {"f16", "bf16", "int8", "int4"},
                  pipeline.weights);
  if (key == "precision")
    return choose(key, value, {"f32", "bf16", "f16"}, pipeline.precision);
  if (key == "keep-float") {
    pipeline.keepFloat.push_back(value.str());
    return Error::success();
  }
  if (key == "emit") {
    auto kind = llvm::StringSwitch<std::optional<EmitKind>>(value)
                    .Case("shared", EmitKind::Shared)
                    .Case("object", EmitKind::Object)
                    .Case("asm", EmitKind::Assembly)
                    .Case("spirv", EmitKind::SPIRV)
                    .Default(std::nullopt);
    if (!kind)
      return badValue(key, value, "shared, object, asm or spirv");
    emit = *kind;
    return Error::success();
  }
  auto assignment = splitAssignment(value);
  if (key == "input-shape") {
    auto shape = assignment ? parseShape(assignment->second) : std::nullopt;
    if (!shape)
      return badValue(key, value, "NAME=1x3x224x224");
    return pinOnce(inputs.inputShapes, key, assignment->first, *shape);
  }
  if (key == "input-value") {
    if (!assignment)
      return badValue(key, value, "NAME=VALUE");
    return pinOnce(inputs.inputValues, key, assignment->first,
                   assignment->second.str());
  }
  return llvm::createStringError("unknown option '" + key + "'");
}

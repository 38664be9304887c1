// Carries a model's signature from the lowered module's attributes to the data
// that the runtime and the loader read.

#include "Stages.h"

#include "nn/Codegen/GPU/Passes.h"
#include "nn/Codegen/Host/WeightsLayout.h"
#include "nn/Dialect/NN/IR/NNDialect.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace mlir;
using namespace mlir::nn;
using namespace mlir::nn::compiler;
using runtime::TensorInfo;

int32_t compiler::getTypeCode(Type type, bool isUnsigned) {
  if (type.isInteger(1))
    return NN_BOOL;
  for (int32_t log = 0; log < 4; ++log)
    if (type.isInteger(8 << log))
      return (isUnsigned ? NN_UINT8 : NN_INT8) + log;
  return type.isF32()    ? NN_FLOAT32
         : type.isF64()  ? NN_FLOAT64
         : type.isF16()  ? NN_FLOAT16
         : type.isBF16() ? NN_BFLOAT16
                         : 0;
}

/// Leaves each state's number in `state`.
static LogicalResult readTensors(ModuleOp module, StringRef kind,
                                 std::vector<TensorInfo> &tensors) {
  auto entries = module->getAttrOfType<ArrayAttr>(("nn." + kind + "s").str());
  if (!entries)
    return module.emitError() << "the lowered module lacks nn." << kind << "s";
  for (auto entry : entries.getAsRange<DictionaryAttr>()) {
    auto name = entry.getAs<StringAttr>("name");
    auto type =
        cast<RankedTensorType>(entry.getAs<TypeAttr>("type").getValue());
    TensorInfo &info = tensors.emplace_back();
    info.name = name.str();
    Type element = type.getElementType();
    info.type = getTypeCode(element, element.isUnsignedInteger());
    auto refuse = [&] {
      return module.emitError() << kind << " '" << info.name << "' ";
    };
    if (!info.type)
      return refuse() << "has the unsupported element type " << element;
    if (type.getRank() > NN_MAX_RANK)
      return refuse() << "has a rank above " << NN_MAX_RANK;
    if (name.getValue().contains('\0'))
      return refuse() << "has a zero byte in its name";
    for (int64_t extent : type.getShape())
      info.shape.push_back(ShapedType::isDynamic(extent) ? -1 : extent);
    info.dimNames.resize(info.shape.size());
    if (auto names = entry.getAs<ArrayAttr>("dim_names"))
      for (auto [to, from] : llvm::zip(info.dimNames, names))
        if (auto text = dyn_cast<StringAttr>(from))
          to = text.getValue().split('\0').first;
    if (auto state = entry.getAs<IntegerAttr>("state"))
      info.state = state.getInt();
    if (auto role = entry.getAs<StringAttr>("role"))
      info.role = role == NNDialect::kCacheRole    ? NN_ROLE_CACHE
                  : role == NNDialect::kLengthRole ? NN_ROLE_LENGTH
                                                   : NN_ROLE_ONCE;
    if (info.role == NN_ROLE_LENGTH &&
        (info.state < 0 || info.type != NN_INT64 || !info.shape.empty()))
      return refuse() << "counts tokens, so it must be a state of one int64";
  }
  return success();
}

/// Replaces the number of each state by the position of its counterpart.
static LogicalResult pairStates(ModuleOp module,
                                runtime::Description &description) {
  const runtime::Description numbered = description;
  auto pair = [&](std::vector<TensorInfo> &tensors,
                  ArrayRef<TensorInfo> others) -> LogicalResult {
    for (TensorInfo &tensor : tensors) {
      if (tensor.state < 0)
        continue;
      auto matches = [&](const TensorInfo &other) {
        return other.state == tensor.state;
      };
      const auto *other = llvm::find_if(others, matches);
      if (llvm::count_if(others, matches) != 1 || other->type != tensor.type ||
          other->shape.size() != tensor.shape.size())
        return module.emitError() << "state '" << tensor.name
                                  << "' needs one counterpart of its type";
      tensor.state = other - others.begin();
    }
    return success();
  };
  return success(succeeded(pair(description.inputs, numbered.outputs)) &&
                 succeeded(pair(description.outputs, numbered.inputs)));
}

static LogicalResult readShaders(ModuleOp module, Program &program) {
  auto shaders = module->getAttrOfType<ArrayAttr>(kernel::shadersAttrName);
  if (!shaders || program.target.webgpu)
    return success();
  for (auto entry : shaders.getAsRange<DictionaryAttr>()) {
    auto number = [&](StringRef name, int64_t absent = 0) {
      auto value = entry.getAs<IntegerAttr>(name);
      return value ? value.getInt() : absent;
    };
    auto words = entry.getAs<DenseI32ArrayAttr>("code");
    if (!words)
      return module.emitError(
          "a shader lacks the code that --nnk-serialize-shaders gives it");
    ArrayRef<char> code = words.getRawData();
    auto label = entry.getAs<StringAttr>("label");
    Shader shader{{code.data(), code.size()},
                  label ? label : entry.getAs<StringAttr>("name"),
                  number("bindings"),
                  number("push_words"),
                  number("shared_bytes"),
                  number("invocations"),
                  number("fallback", -1),
                  !entry.contains("optional"),
                  entry.contains("pooled"),
                  {}};
    if (auto matrix = entry.getAs<DenseI32ArrayAttr>("matrix"))
      shader.matrix.append(matrix.asArrayRef().begin(),
                           matrix.asArrayRef().end());
    shader.matrix.resize(5);
    if (shader.fallback != -1 &&
        (size_t(shader.fallback) <= program.shaders.size() ||
         size_t(shader.fallback) >= shaders.size()))
      return module.emitError("a shader's fallback must be a later one");
    program.scratchBytes =
        std::max(program.scratchBytes, number("scratch_bytes"));
    program.shaders.push_back(shader);
  }
  return success();
}

static void readVariant(Variant &variant, Program &program) {
  ModuleOp module = variant.module;
  if (auto messages = module->getAttrOfType<ArrayAttr>("nn.messages"))
    for (StringRef message : messages.getAsValueRange<StringAttr>())
      variant.messages.emplace_back(message);
  if (auto kernels = module->getAttrOfType<ArrayAttr>("nn.kernels"))
    for (auto kernel : kernels.getAsRange<DictionaryAttr>())
      variant.kernelNames.push_back(kernel.getAs<StringAttr>("name").str());
  if (auto slots = module->getAttrOfType<IntegerAttr>("nn.slots"))
    program.slots = std::max(program.slots, slots.getInt());
  if (auto recipes =
          module->getAttrOfType<DenseI64ArrayAttr>(kernel::recipesAttrName))
    variant.recipes = recipes;
  if (auto bytes =
          module->getAttrOfType<IntegerAttr>(kernel::packedBytesAttrName))
    variant.packedBytes = bytes.getInt();
}

LogicalResult compiler::extractProgram(Program &program) {
  ModuleOp module = program.variants.back().module;
  runtime::Description &description = program.description;
  if (failed(readTensors(module, "input", description.inputs)) ||
      failed(readTensors(module, "output", description.outputs)) ||
      failed(pairStates(module, description)))
    return failure();
  llvm::StringSet<> names;
  for (const TensorInfo &input : description.inputs)
    if (!names.insert(input.name).second)
      return module.emitError()
             << "two inputs are named '" << input.name << "'";

  for (Variant &variant : program.variants)
    readVariant(variant, program);
  if (failed(readShaders(module, program)))
    return failure();
  if (module->hasAttr(kernel::shadersAttrName) != program.target.isGpu())
    return module.emitError("the module was lowered for another --target");

  Attribute weights;
  for (auto op : module.getOps<kernel::WeightsOp>())
    weights = op.getValue();
  // LLVM would copy the weights several times over, so they bypass it.
  if (auto global = module.lookupSymbol<LLVM::GlobalOp>(weightsSymbol)) {
    weights = global.removeValueAttr();
    global.setLinkage(LLVM::Linkage::External);
  }
  program.sharesWeights = module->hasAttr(kernel::sharedWeightsAttrName);
  if (program.sharesWeights) {
    if (program.isWasm() || program.target.isGpu())
      return module.emitError("this target cannot share weights");
    weights =
        kernel::WeightsLayout(module, kernel::bufferAlignment).concatenate();
  }
  if (!weights)
    return success();
  auto resource = dyn_cast<DenseResourceElementsAttr>(weights);
  if (!resource || !resource.getRawHandle().getBlob())
    return module.emitError("the weights must be a resource with data");
  program.weights = resource.getData();
  return success();
}

namespace {
/// Builds constants that are laid out as the runtime's C structs are.
struct DataBuilder {
  using Constant = llvm::Constant;
  llvm::Module &module;

  Constant *integer(int64_t value, unsigned bits = 32) {
    return llvm::ConstantInt::getSigned(
        llvm::Type::getIntNTy(module.getContext(), bits), value);
  }
  Constant *bytes(StringRef data, bool terminated = false) {
    return llvm::ConstantDataArray::getString(module.getContext(), data,
                                              terminated);
  }
  Constant *record(ArrayRef<Constant *> fields) {
    return llvm::ConstantStruct::getAnon(module.getContext(), fields);
  }
  llvm::GlobalVariable *global(Constant *value) {
    return new llvm::GlobalVariable(module, value->getType(),
                                    /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, value);
  }
  Constant *string(StringRef text) {
    llvm::GlobalVariable *variable = global(bytes(text, /*terminated=*/true));
    variable->setAlignment(llvm::Align(1));
    return variable;
  }
  /// A pointer to what `build` makes of each item, one after another.
  template <typename Range, typename Build>
  Constant *array(const Range &items, Build build) {
    return global(record(llvm::map_to_vector(items, build)));
  }
  Constant *strings(ArrayRef<std::string> texts) {
    return array(texts, [&](StringRef text) { return string(text); });
  }
  Constant *tensors(ArrayRef<TensorInfo> infos) {
    return array(infos, [&](const TensorInfo &info) {
      return record(
          {string(info.name), integer(info.type), integer(info.shape.size()),
           array(info.shape, [&](int64_t value) { return integer(value, 64); }),
           strings(info.dimNames), integer(info.state)});
    });
  }
};
} // namespace

static void defineDescription(DataBuilder &data, const Program &program) {
  std::string bytes = runtime::serializeDescription(program.description);
  llvm::LLVMContext &context = data.module.getContext();
  if (program.isWasm()) {
    auto addSection = [&](StringRef name, StringRef contents) {
      data.module.getOrInsertNamedMetadata("wasm.custom_sections")
          ->addOperand(llvm::MDTuple::get(
              context, {llvm::MDString::get(context, name),
                        llvm::MDString::get(context, contents)}));
    };
    addSection(runtime::descriptionName, bytes);
    for (const auto &[name, contents] : program.sections)
      addSection(name, contents);
    return;
  }
  bytes.resize(llvm::alignTo(bytes.size(), 4));
  static_assert(sizeof runtime::descriptionName % 4 == 0);
  llvm::GlobalVariable *note = data.global(
      data.record({data.integer(sizeof runtime::descriptionName),
                   data.integer(bytes.size()),
                   /*type=*/data.integer(0),
                   data.bytes(runtime::descriptionName, /*terminated=*/true),
                   data.bytes(bytes)}));
  note->setSection(".note.nn-mlir");
  note->setAlignment(llvm::Align(4));
  llvm::appendToCompilerUsed(data.module, note);
}

static llvm::Constant *defineVariant(DataBuilder &data,
                                     const EmittedVariant &emitted) {
  const Variant &variant = *emitted.source;
  llvm::Constant *features =
      data.array(emitted.features, [&](const RequiredFeature &feature) {
        return data.record(
            {data.integer(feature.word), data.integer(feature.bit),
             data.string(feature.name), data.string(feature.message)});
      });
  return data.record({data.module.getFunction(emitted.shapes),
                      data.module.getFunction(emitted.run),
                      data.string(variant.cpu), data.strings(variant.messages),
                      data.strings(variant.kernelNames), features,
                      data.global(llvm::ConstantDataArray::get(
                          data.module.getContext(), variant.recipes)),
                      data.integer(variant.recipes.size(), 64),
                      data.integer(variant.packedBytes, 64),
                      data.integer(variant.kernelNames.size()),
                      data.integer(emitted.features.size())});
}

void compiler::defineProgram(llvm::Module &module, const Program &program,
                             ArrayRef<EmittedVariant> variants) {
  const runtime::Description &description = program.description;
  std::vector<std::string> expectations;
  int64_t inputExtents = 0, outputExtents = 0;
  for (const TensorInfo &input : description.inputs) {
    inputExtents += input.shape.size();
    expectations.push_back("input '" + input.name + "' must be " +
                           formatTensorType(input));
  }
  for (const TensorInfo &output : description.outputs) {
    outputExtents += output.shape.size();
    expectations.push_back("output '" + output.name + "' must be " +
                           formatTensorType(output) +
                           ", with the extents that the query gives");
  }

  DataBuilder data{module};
  llvm::Constant *info = data.record(
      {data.integer(NN_ABI_VERSION), data.integer(description.inputs.size()),
       data.integer(description.outputs.size()), data.string(description.name),
       data.string(description.target), data.tensors(description.inputs),
       data.tensors(description.outputs)});
  llvm::Constant *variantTable =
      data.array(variants, [&](const EmittedVariant &variant) {
        return defineVariant(data, variant);
      });
  llvm::Constant *shaders =
      data.array(program.shaders, [&](const Shader &shader) {
        llvm::GlobalVariable *code = data.global(data.bytes(shader.code));
        code->setAlignment(llvm::Align(4));
        SmallVector<llvm::Constant *> fields = {code,
                                                data.string(shader.label)};
        for (int64_t number :
             {int64_t(shader.code.size()), shader.bindings, shader.pushWords,
              shader.sharedBytes, shader.invocations, shader.fallback,
              int64_t(shader.isRequired), int64_t(shader.isPooled)})
          fields.push_back(data.integer(number));
        for (int64_t number : shader.matrix)
          fields.push_back(data.integer(number));
        return data.record(fields);
      });
  llvm::Constant *weights = module.getNamedGlobal(weightsSymbol);
  if (!weights)
    weights = llvm::ConstantPointerNull::get(
        llvm::PointerType::getUnqual(module.getContext()));
  llvm::GlobalVariable *variable = data.global(data.record(
      {info, data.integer(inputExtents), data.integer(outputExtents),
       data.strings(expectations), variantTable, shaders,
       data.array(
           description.inputs,
           [&](const TensorInfo &input) { return data.integer(input.role); }),
       weights, data.integer(program.weights.size(), 64),
       data.integer(program.scratchBytes, 64), data.integer(variants.size()),
       data.integer(program.shaders.size()), data.integer(program.slots)}));
  variable->setLinkage(llvm::GlobalValue::ExternalLinkage);
  variable->setName("nnrt_program");
  defineDescription(data, program);
}

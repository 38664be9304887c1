//===- Bytecode.cpp - The dialect's versioned bytecode encoding -----------===//
//
// A change to how an op or attribute is stored raises `kVersion`, converts old
// files in `upgradeFromVersion`, and adds a frozen file to the tests.
//
//===----------------------------------------------------------------------===//

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "nn/Dialect/NN/IR/NNDialect.h"

using namespace mlir;
using namespace mlir::nn;

namespace {

constexpr uint64_t kVersion = 1;

/// Stored in files: only append.
enum AttributeCode : uint8_t { kOrder = 0, kActivation = 1 };

struct Version : DialectVersion {
  explicit Version(uint64_t number) : number(number) {}
  uint64_t number;
};

struct Bytecode : BytecodeDialectInterface {
  explicit Bytecode(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t number;
    if (failed(reader.readVarInt(number)))
      return nullptr;
    if (number > kVersion) {
      reader.emitError() << "the file uses version " << number
                         << " of the nn dialect, but this build reads up to "
                         << kVersion;
      return nullptr;
    }
    return std::make_unique<Version>(number);
  }

  LogicalResult writeAttribute(Attribute attribute,
                               DialectBytecodeWriter &writer) const final {
    if (auto order = dyn_cast<OrderAttr>(attribute)) {
      writer.writeVarInt(kOrder);
      writer.writeOwnedString(order.getAxes());
      return success();
    }
    if (auto activation = dyn_cast<ActivationAttr>(attribute)) {
      writer.writeVarInt(kActivation);
      writer.writeVarInt(static_cast<uint64_t>(activation.getKind()));
      writer.writeAttribute(activation.getAlphaAttr());
      writer.writeAttribute(activation.getBetaAttr());
      return success();
    }
    return failure();
  }

  Attribute readAttribute(DialectBytecodeReader &reader) const final {
    uint64_t code;
    if (failed(reader.readVarInt(code)))
      return {};
    if (code == kOrder)
      return readOrder(reader);
    if (code == kActivation)
      return readActivation(reader);
    reader.emitError() << "unknown nn attribute code " << code;
    return {};
  }

private:
  Attribute readOrder(DialectBytecodeReader &reader) const {
    StringRef axes;
    if (failed(reader.readString(axes)))
      return {};
    return OrderAttr::getChecked([&] { return reader.emitError(); },
                                 getContext(), axes);
  }

  Attribute readActivation(DialectBytecodeReader &reader) const {
    uint64_t kind;
    FloatAttr alpha, beta;
    if (failed(reader.readVarInt(kind)) ||
        failed(reader.readAttribute(alpha)) ||
        failed(reader.readAttribute(beta)))
      return {};
    if (kind > getMaxEnumValForActivationKind()) {
      reader.emitError() << "unknown activation " << kind;
      return {};
    }
    return ActivationAttr::get(getContext(), static_cast<ActivationKind>(kind),
                               alpha.getValueAsDouble(),
                               beta.getValueAsDouble());
  }
};

} // namespace

void NNDialect::registerBytecodeInterface() { addInterfaces<Bytecode>(); }
